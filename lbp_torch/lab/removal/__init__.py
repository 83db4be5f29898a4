"""Forge removals, and train and measure the removal detector."""
