"""Which paths through a changing network stay optimal."""
