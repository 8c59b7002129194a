"""How much of the network a campaign saw."""
