"""Distances, neighbours and prototypes."""
