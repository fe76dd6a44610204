"""The jobs that are not one learner on one table."""
