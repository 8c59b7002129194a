"""Time and peak memory beside the best peer. Each module has a TITLE, a METHOD and `rows(scratch)`."""
