"""Segments: the recipe that finds them, the judge that places a record, and map search."""
