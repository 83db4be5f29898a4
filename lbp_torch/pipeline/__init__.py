"""One file's way from its index to its verdict."""
