"""What the sections share: racing, tables, servers and load."""
