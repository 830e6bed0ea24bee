"""Checks of users' options, and options that take one name or several."""

import math
from collections.abc import Collection, Hashable
from numbers import Integral, Real
from typing import Any

from eigenaxis.errors import InputError


def flag(name: str) -> str:
    """A keyword as the command spells it."""
    return "--" + name.replace("_", "-")


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if not (isinstance(value, Hashable) and value in choices):
        raise InputError(f"{name} is {value!r}. Choose from {', '.join(map(str, choices))}.")


def entries(given: Any) -> tuple[str, ...]:
    if given is None:
        return ()
    return (str(given),) if isinstance(given, str | int) else tuple(map(str, given))


def names_in(given: Any) -> list[str]:
    """The `entries`, each split at its commas."""
    return [name.strip() for entry in entries(given) for name in entry.split(",") if name.strip()]


def check_number(
    name: str, value: Any, least: float, most: float = math.inf, otherwise: str = "", whole: bool = False
) -> None:
    """None always passes. `otherwise` names what else the setting may be."""
    if value is None:
        return
    is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not (is_number and least <= float(value) <= most):
        bounds = f" from {least:g}" * (least > -math.inf) + f" to {most:g}" * (most < math.inf)
        raise InputError(f"{name} ({flag(name)}) is {value!r}. Give a {'whole ' * whole}number{bounds}{otherwise}.")
