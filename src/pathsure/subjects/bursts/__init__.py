"""Bursts in streams of events, by Kleinberg's automaton."""
