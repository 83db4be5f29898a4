"""Forge, train on and measure cover-ups in whole recordings."""
