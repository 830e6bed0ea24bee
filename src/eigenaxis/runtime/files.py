"""Users' paths, and files that appear whole or not at all."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TypeGuard

from eigenaxis.errors import EigenaxisError, InputError

PathLike = str | os.PathLike[str]

_inputs: ContextVar[frozenset[Path]] = ContextVar("inputs", default=frozenset())


def is_path(source: object) -> TypeGuard[PathLike]:
    return isinstance(source, str | os.PathLike)


def is_zarr(path: Path) -> bool:
    return any((path / mark).is_file() for mark in ("zarr.json", ".zgroup"))


@contextmanager
def refusing_damage(place: str, remedy: str) -> Iterator[None]:
    """Turn whatever a library's parser raises into an error that names the file."""
    try:
        yield
    except (EigenaxisError, MemoryError):
        raise
    except BaseException as error:
        # A damaged file can make a Rust library panic, and each has a class of its own for that.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        reason = (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(". ")
        raise InputError(f"{place} cannot be read ({reason:.200}). {remedy}") from error


@contextmanager
def protecting(inputs: Iterable[PathLike]) -> Iterator[None]:
    """Within the block, refuse to write over any of these files."""
    token = _inputs.set(frozenset(Path(path).resolve() for path in inputs))
    try:
        yield
    finally:
        _inputs.reset(token)


def refuse_to_replace_inputs(targets: Iterable[Path]) -> None:
    for target in targets:
        if target.resolve() in _inputs.get():
            raise InputError(f"{target} is an input, and the results would replace it. Choose another folder with -o.")


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """A scratch folder whose files move into `folder` only if the block ends without an error."""
    with tempfile.TemporaryDirectory(prefix=".eigenaxis-", dir=folder) as name:
        scratch = Path(name)
        yield scratch
        files = sorted(scratch.iterdir())
        refuse_to_replace_inputs(folder / file.name for file in files)
        for file in files:
            if (folder / file.name).is_dir():
                raise IsADirectoryError(21, "A folder stands where a file is to be written", str(folder / file.name))
            with file.open("rb+") as handle:
                os.fsync(handle.fileno())
        for file in files:
            file.replace(folder / file.name)


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """A scratch path that replaces `path` only if the block ends without an error."""
    target = Path(path)
    with staging(target.parent) as scratch:
        yield scratch / target.name
