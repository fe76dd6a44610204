"""Rules and conjunctions over coded columns."""
