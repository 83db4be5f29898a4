"""Writing into folders that may also hold a user's files."""
