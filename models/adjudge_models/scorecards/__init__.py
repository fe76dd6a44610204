"""A fitted scorecard as its users publish it: a table of points, or a query."""
