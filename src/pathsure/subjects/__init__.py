"""Pure functions from containers to frozen results."""
