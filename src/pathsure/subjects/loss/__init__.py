"""Loss: how much, how sure, and how long to probe."""
