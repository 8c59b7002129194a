"""Typed containers on NumPy arrays."""
