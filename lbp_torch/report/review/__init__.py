"""The local server on which an examiner looks at any frame, and records what was decided."""
