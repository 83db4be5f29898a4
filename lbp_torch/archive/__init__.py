"""Find files, run workers, store results."""
