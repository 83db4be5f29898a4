"""File in, frame batches out."""
