"""Neighbour selection: learn the few questions that tell useful peers from the rest."""
