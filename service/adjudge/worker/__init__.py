"""Heavy work, kept out of the serving process."""
