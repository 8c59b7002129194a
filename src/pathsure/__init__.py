"""What network measurements really say, with honest uncertainty."""

import lazy_loader

# The public names are listed in __init__.pyi and loaded on first use, so a command pays only for what it needs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
