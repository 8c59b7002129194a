"""Processes with a known truth. Each function returns the true values and the data, and writes `out` if given."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
