"""Empirical orthogonal functions of gridded climate fields."""

from eigenaxis.climate.analysis import eof
from eigenaxis.climate.modes import Modes
from eigenaxis.climate.north import North
from eigenaxis.climate.projection import EofProjection
from eigenaxis.climate.result import EofFit

__all__ = ["EofFit", "EofProjection", "Modes", "North", "eof"]
