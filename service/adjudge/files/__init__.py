"""Reading and writing tables. Polars is large, so a server imports no module that needs it."""
