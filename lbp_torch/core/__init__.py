"""Typed records, settings and errors. Nothing here imports anything heavy."""
