"""Feed-forward networks: their passes, and how they are trained."""
