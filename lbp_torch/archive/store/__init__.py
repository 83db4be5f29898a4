"""Every result of an output folder, in SQLite. ``docs/store.md`` describes the format."""
