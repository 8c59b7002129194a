"""How the mesh results read."""

from pathsure.show.views.mesh import backtest, prediction, selection

__all__ = ["backtest", "prediction", "selection"]
