"""`continuity`: time taken out of a recording, put into it, held or hurried."""
