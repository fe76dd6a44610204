"""Reading and writing tables. Only child processes import this package, as Polars is large."""
