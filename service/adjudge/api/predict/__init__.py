"""`/models/{name}/predict`: its request, its answer and its handler."""
