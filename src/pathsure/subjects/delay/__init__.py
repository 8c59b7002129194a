"""Delay: its statistics with intervals that respect correlation, and its level changes."""
