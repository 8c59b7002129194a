"""The public functions: read or convert, then analyse."""
