"""Heavy tails: whether a sample follows a power law, by the method of Clauset, Shalizi and Newman."""
