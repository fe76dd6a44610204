"""The tasks that predict a label."""
