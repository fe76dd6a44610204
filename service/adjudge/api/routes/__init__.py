"""One file for each resource. A route declares its types, then calls a store or a use case."""
