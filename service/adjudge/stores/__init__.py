"""One store for each kind of thing that the service remembers."""
