"""What the report does with each kind of input."""
