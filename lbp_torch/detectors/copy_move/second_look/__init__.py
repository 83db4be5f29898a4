"""Tests that read the frames again: to confirm a lead, refute a run and outline a copy."""
