"""Forgeries, look-alikes and measurements for `clone` and `timeline`."""
