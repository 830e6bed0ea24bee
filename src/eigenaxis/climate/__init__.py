"""Empirical orthogonal functions of gridded climate fields."""

from eigenaxis.climate.analysis import eof
from eigenaxis.climate.results.fit import EofFit
from eigenaxis.climate.results.modes import Modes
from eigenaxis.climate.results.north import North
from eigenaxis.climate.results.projection import EofProjection

__all__ = ["EofFit", "EofProjection", "Modes", "North", "eof"]
