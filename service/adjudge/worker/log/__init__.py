"""Work that goes through the decision log: monitoring, outcomes, export and erasure."""
