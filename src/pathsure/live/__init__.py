"""Sending and reflecting probes, and following a log."""
