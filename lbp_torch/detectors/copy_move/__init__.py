"""Regions and whole frames that repeat, and breaks in the timeline: `clone` and `timeline`."""
