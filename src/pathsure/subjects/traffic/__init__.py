"""Traffic matrices: flows between all pairs, from link loads or with gaps."""
