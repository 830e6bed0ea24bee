"""The model file: a NumPy .npz of plain arrays and one JSON header. Nothing in it is ever executed."""

import dataclasses
import json
import types
import typing
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from eigenaxis import __version__
from eigenaxis.errors import InputError
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.files import PathLike, atomic

FORMAT_VERSION = 1

Part = TypeVar("Part")


def write_model(path: PathLike, field: str, parts: Mapping[str, Any]) -> None:
    """Save named parts: arrays, dtypes, JSON values, and dataclasses, lists and dicts of these."""
    arrays: dict[str, Any] = {}
    header = {
        "format": "eigenaxis",
        "format_version": FORMAT_VERSION,
        "written_by": __version__,
        "field": field,
        "parts": {name: _encode(part, name, arrays) for name, part in parts.items()},
    }
    with atomic(path) as scratch, scratch.open("wb") as file:
        np.savez(file, allow_pickle=False, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


def _encode(value: Any, name: str, arrays: dict[str, Any]) -> Any:
    if isinstance(value, np.ndarray):
        if value.dtype.kind in "OT":
            return {"$labels": [label if isinstance(label, int | float) else str(label) for label in value.tolist()]}
        arrays[name] = value
        return {"$array": name}
    if isinstance(value, np.dtype):
        return value.name
    if isinstance(value, np.generic):
        return value.item()
    if dataclasses.is_dataclass(value):
        return {f.name: _encode(getattr(value, f.name), f"{name}.{f.name}", arrays) for f in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {key: _encode(item, f"{name}.{i}", arrays) for i, (key, item) in enumerate(value.items())}
    if isinstance(value, list | tuple):
        return [_encode(item, f"{name}.{i}", arrays) for i, item in enumerate(value)]
    return str(value) if isinstance(value, Path) else value


@dataclass(frozen=True)
class Saved:
    """An opened model file. Only the classes that the caller names are ever built from it."""

    path: Path
    field: str
    parts: dict[str, Any]
    arrays: Mapping[str, Array]

    @typing.overload
    def get(self, name: str, kind: type[Part]) -> Part: ...
    @typing.overload
    def get(self, name: str, kind: Any) -> Any: ...
    def get(self, name: str, kind: Any) -> Any:
        """The part `name`, rebuilt and checked by the type annotation `kind`."""
        return self._decode(self.parts[name], kind)

    def _decode(self, value: Any, kind: Any) -> Any:
        origin, arguments = typing.get_origin(kind) or kind, typing.get_args(kind)
        if origin in (typing.Union, types.UnionType):
            if value is None and type(None) in arguments:
                return None
            options = [option for option in arguments if option is not type(None)]
            return self._decode(value, options[0] if len(options) == 1 else Any)
        if kind == Array or origin is np.ndarray:
            return np.array(value["$labels"], object) if "$labels" in value else self.arrays[value["$array"]]
        if origin is np.dtype:
            return np.dtype({"float32": np.float32, "float64": np.float64}[value])
        if isinstance(kind, type) and dataclasses.is_dataclass(kind):
            hints = typing.get_type_hints(kind)
            part = kind(**{name: self._decode(item, hints[name]) for name, item in value.items()})
            if hasattr(part, "check_loaded"):
                part.check_loaded()
            return part
        if origin is tuple and arguments and arguments[-1] is not ...:
            return tuple(self._decode(item, part) for item, part in zip(value, arguments, strict=True))
        if origin in (list, tuple):
            return origin(self._decode(item, arguments[0] if arguments else Any) for item in value)
        if origin is dict:
            return {key: self._decode(item, arguments[1] if arguments else Any) for key, item in value.items()}
        if kind in (int, float, bool, str) and not isinstance(value, int | float if kind is float else kind):
            raise TypeError(f"{value!r:.40} stands where a {kind.__name__} belongs")
        return value


@contextmanager
def open_model(path: PathLike) -> Iterator[Saved]:
    """Open a model file. Whatever goes wrong in rebuilding its parts is reported as damage to the file."""
    try:
        with open(path, "rb") as file:
            with zipfile.ZipFile(file) as archive:
                # Members are written uncompressed, so a small file can never ask for much memory.
                if sum(member.file_size for member in archive.infolist()) > 4 * Path(path).stat().st_size:
                    raise ValueError("its members are larger than the file")
            file.seek(0)
            with np.load(file, allow_pickle=False) as arrays:
                header = json.loads(arrays["header"].tobytes())
                if header["format"] != "eigenaxis":
                    raise ValueError("another program wrote it")
                if header["format_version"] > FORMAT_VERSION:
                    raise InputError(
                        f"{path} has model format {header['format_version']}, but this eigenaxis reads up to "
                        f"{FORMAT_VERSION}. Upgrade eigenaxis."
                    )
                yield Saved(Path(path), header["field"], header["parts"], arrays)
    except InputError:
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"{path}: {error.strerror}. Give the model.npz that a fit wrote.") from error
    except _DAMAGE as error:
        raise InputError(
            f"{path} is not an eigenaxis model, or is damaged ({type(error).__name__}: {error}). "
            "Give the model.npz that a fit wrote, or fit again."
        ) from error


_DAMAGE = (
    ValueError, TypeError, LookupError, AttributeError, EOFError, OSError, MemoryError, RuntimeError, SyntaxError,
    zipfile.BadZipFile, zlib.error,
)  # fmt: skip
