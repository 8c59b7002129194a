"""Events on a path whose probes are still arriving."""
