"""Adjudge: a prediction service for credit scoring, fraud detection and diagnosis."""
