"""A model in use: learning from its outcomes, and testing a successor against it."""
