"""Fills by learned inpainters: a network that sees pixels, in colour, over a few frames."""
