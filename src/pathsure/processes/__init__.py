"""Random processes with a known truth."""
