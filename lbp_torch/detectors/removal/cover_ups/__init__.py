"""Regions that stop behaving as they do in the rest of a recording."""
