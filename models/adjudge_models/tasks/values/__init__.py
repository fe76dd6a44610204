"""The tasks that predict a number."""
