"""Questions put to a fitted version: which option, which customers, which rows to label."""
