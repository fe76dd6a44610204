"""Forecasts: the recipe that trains one, and the judge that continues the series."""
