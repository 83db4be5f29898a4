"""Forge, train on and measure breaks in a recording's time."""
