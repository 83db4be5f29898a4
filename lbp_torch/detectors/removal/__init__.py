"""Removed objects, found by spatio-temporal LBP coherence."""
