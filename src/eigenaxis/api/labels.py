"""Matching labelled data to a fit, and putting labels back on results."""

from collections import Counter
from typing import Any

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.matrices.inputs import is_frame
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.wording import listed


def component_names(count: int, prefix: str = "PC") -> list[str]:
    return [f"{prefix}{number}" for number in range(1, count + 1)]


def label_array(labels: Any) -> Array | None:
    """Labels of any kind as a 1-D array that a model file can hold."""
    if labels is None:
        return None
    array = np.asarray(labels)
    return array if array.ndim == 1 and array.dtype.kind in "iu" else np.fromiter(labels, object, len(labels))


def matching_columns(data: Any, labels: Any) -> Any:
    """A frame's columns in the fitted order, matched by name. Other data is returned as it is."""
    if labels is None or not is_frame(data):
        return data
    present = [str(name) for name in getattr(data, "column_names", None) or data.columns]
    wanted = [str(name) for name in labels]
    if present == wanted:
        return data
    counts = Counter(present)
    if absent := [name for name in wanted if name not in counts]:
        raise InputError(
            f"The data lacks these fitted columns: {listed(absent)}. Add them, or rename those that differ."
        )
    if repeated := [name for name, count in Counter(wanted).items() if count > 1 or counts[name] > 1]:
        raise InputError(
            f"Columns cannot be matched, as these names repeat: {listed(repeated)}. Keep the fitted order."
        )
    if not hasattr(data, "iloc"):
        return data.select(wanted)
    positions = {name: position for position, name in enumerate(present)}
    return data.iloc[:, [positions[name] for name in wanted]]


def pandas_frame(values: Array, index: Any, columns: Any) -> Any:
    import pandas

    return pandas.DataFrame(values, index=index, columns=columns, copy=False)
