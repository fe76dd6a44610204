"""Other servers' protocols, each a thin adapter over the one predict handler."""
