"""Market baskets: reading them, mining their rules, and suggesting from those."""
