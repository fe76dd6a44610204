"""Likelihoods and their smoothing, for naive Bayes."""
