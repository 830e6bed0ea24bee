"""The check of a numeric setting."""

import math
from numbers import Integral, Real
from typing import Any

from eigenaxis.errors import InputError


def check_number(
    name: str, value: Any, least: float, most: float = math.inf, otherwise: str = "", whole: bool = False
) -> None:
    """None always passes. `otherwise` names what else the setting may be."""
    if value is None:
        return
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral if whole else Real)
        or not least <= float(value) <= most
    ):
        bounds = f" from {least:g}" * (least > -math.inf) + f" to {most:g}" * (most < math.inf)
        option = "--" + name.replace("_", "-")
        raise InputError(f"{name} ({option}) is {value!r}. Give a {'whole ' * whole}number{bounds}{otherwise}.")
