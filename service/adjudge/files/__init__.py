"""Reading and writing tables. Polars is large, so a server imports only `layout` from here."""
