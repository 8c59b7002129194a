"""Map garbled node names (a word dropped, repeated or shuffled) to true ones."""
