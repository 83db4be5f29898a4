"""Composites, training and measurements for `splice`."""
