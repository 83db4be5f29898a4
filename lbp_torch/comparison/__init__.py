"""Align a questioned copy of a recording with a reference, and list how they differ."""
