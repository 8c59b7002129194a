"""Network kriging: measure a few paths, and predict the rest."""
