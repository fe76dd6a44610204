"""Baskets: the recipe that mines their rules, and the judge that suggests from those."""
