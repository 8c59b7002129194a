"""Verdicts: within a limit, and better or worse than before."""
