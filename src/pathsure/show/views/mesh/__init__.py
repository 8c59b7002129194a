"""How the mesh results read."""

from pathsure.show.views.mesh import backtest, overview, prediction, selection

__all__ = ["backtest", "overview", "prediction", "selection"]
