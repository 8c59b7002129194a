"""How each subject's results read. A module here is named after its subject."""
