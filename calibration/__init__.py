"""Intervals and accuracy against a known truth. Each module has a TITLE, a METHOD and `rows()`."""
