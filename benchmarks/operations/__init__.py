"""How serving holds up as the log grows, and beside other work. These have no peer."""
