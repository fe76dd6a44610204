"""Records in, logged predictions out, for every protocol."""
