"""Files that appear whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PathLike = str | os.PathLike[str]


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """A scratch folder whose files move into `folder` only if the block ends without an error."""
    with tempfile.TemporaryDirectory(prefix=".eigenaxis-", dir=folder) as name:
        scratch = Path(name)
        yield scratch
        files = sorted(scratch.iterdir())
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
