"""Turn stored results into pages, pictures and exports. Nothing here detects."""
