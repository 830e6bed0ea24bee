"""From stored numbers to physical values, by the CF attributes for packing and missing data."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.runtime.arrays import Array, DType, float_type

# What NetCDF reads where nothing was written, if the variable names no fill value of its own.
_DEFAULT_FILLS = {"f4": 9.969209968386869e36, "f8": 9.969209968386869e36, "i2": -32767, "i4": -2147483647}


@dataclass(frozen=True)
class Packing:
    """value = stored·scale + offset, or NaN for a fill value or outside the valid range.

    Integers are unpacked in float64, whatever the type of their scale factor, so that no digit is lost.
    """

    stored: DType
    scale: float
    offset: float
    fills: tuple[Any, ...]
    low: Any
    high: Any

    @classmethod
    def of(cls, variable: Any, place: str, *, from_file: bool = False, fill_value: float | None = None) -> Self:
        """In an xarray object the valid range is ignored, since arithmetic leaves it stale."""
        attrs, written = variable.attrs, variable.dtype.newbyteorder("=")
        unsigned = written.kind == "i" and str(attrs.get("_Unsigned", "")).lower() == "true"
        stored = np.dtype(f"u{written.itemsize}") if unsigned else written

        def numbers(name: str) -> list[float]:
            try:
                return np.asarray(attrs.get(name, ()), np.float64).ravel().tolist()
            except (TypeError, ValueError) as error:
                raise InputError(f"{place} has {name} {attrs[name]!r:.40}, which is no number. Correct it.") from error

        def as_stored(number: float) -> Any:
            with np.errstate(all="ignore"):
                return np.float64(number).astype(stored if number >= 0 else written).view(stored)

        scale, offset = (*numbers("scale_factor"), 1.0)[0], (*numbers("add_offset"), 0.0)[0]
        fills = [*numbers("_FillValue"), *numbers("missing_value"), *([] if fill_value is None else [fill_value])]
        if from_file and not fills and not (unsigned or (written.kind == "i" and scale != 1)):
            fills = [fill for code, fill in _DEFAULT_FILLS.items() if written == code]
        limits = {
            name: [as_stored(number) for number in numbers(name)]
            for name in ("valid_min", "valid_max", "valid_range")
            # Some packed files give their range in physical units, and so in floats.
            if from_file and name in attrs and (written.kind == "f" or np.asarray(attrs[name]).dtype.kind in "iu")
        }
        low = (*limits.get("valid_min", ()), *limits.get("valid_range", ())[:1], None)[0]
        high = (*limits.get("valid_max", ()), *limits.get("valid_range", ())[1:], None)[0]
        possible = {fill for fill in fills if fill == fill and (written.kind == "f" or float(fill).is_integer())}
        return cls(stored, scale, offset, tuple(map(as_stored, possible)), low, high)

    @property
    def dtype(self) -> DType:
        return float_type(self.stored)

    @property
    def changes_nothing(self) -> bool:
        plain = self.stored == self.dtype and (self.scale, self.offset) == (1, 0)
        return plain and not self.fills and self.low is None and self.high is None

    def unpack(self, raw: Array, out: Array) -> None:
        raw = raw.astype(self.stored, copy=False)
        out[...] = raw
        if (self.scale, self.offset) != (1, 0):
            out *= self.scale
            out += self.offset
        tests = [*((np.equal, fill) for fill in self.fills), (np.less, self.low), (np.greater, self.high)]
        for test, limit in tests:
            if limit is not None and (missing := test(raw, limit)).any():
                np.copyto(out, np.nan, where=missing)


def physical_values(variable: Any, place: str) -> Array:
    """All of a small variable, such as a coordinate, in float64."""
    values = np.empty(variable.shape)
    Packing.of(variable, place).unpack(np.asarray(variable.values), values)
    return values
