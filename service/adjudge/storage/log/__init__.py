"""Where the decision log is kept: in a SQLite file of its own, or in PostgreSQL."""
