"""What every command does around its analysis: threads, progress, errors, files and the closing summary."""

import errno
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

import typer

from eigenaxis.errors import EigenaxisError, InputError
from eigenaxis.runtime.files import protecting, refuse_to_replace_inputs


def run(
    analyse: Callable[[], Any],
    inputs: Sequence[Path | str],
    output: Path,
    *,
    report: bool,
    parquet: bool = False,
    threads: int | None = None,
) -> None:
    """Call `analyse` for a fit or a projection, write its files into `output`, and print its summary."""
    if threads:
        os.environ["POLARS_MAX_THREADS"] = str(threads)
    from eigenaxis.runtime.threads import threads as use_threads

    try:
        with protecting(inputs), use_threads(threads), _progress():
            _check_output(output)
            result = analyse()
            written = result.write(output, report=report, parquet=parquet)
    except EigenaxisError as error:
        named = not inputs or any(Path(path).name in str(error) for path in inputs)
        _fail(str(error) if named else f"{inputs[-1]}: {error}")
    except OSError as error:
        full = error.errno == errno.ENOSPC
        remedy = "Free some space, or choose another folder with -o." if full else "Check the path and its permissions."
        _fail(f"{error.filename or output}: {error.strerror or error}. {remedy}")
    except MemoryError:
        _fail("There is not enough memory. Give a smaller budget with --memory, or ask for fewer components with -k.")
    _say(f"{result!r}\nWrote {', '.join(path.name for path in written)} in {output}")


def _check_output(output: Path) -> None:
    """Refuse before the work starts, if its results could not be written or would replace an input."""
    from eigenaxis.api.outputs import earlier_files

    existing = next(path for path in (output, *output.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"{existing} is not a folder that can be written to. Choose another with -o.")
    standard = [output / f"{stem}.{suffix}" for stem in ("scores", "loadings") for suffix in ("csv", "parquet")]
    refuse_to_replace_inputs([*standard, output / "model.npz", *earlier_files(output)])


@contextmanager
def _progress() -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    from eigenaxis.runtime.progress import listening

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Reading", total=None)
        # The bar stops its clock when full, so it is kept just short of that.
        with listening(
            lambda step, done, total: bar.update(task, description=step, completed=done, total=total + 1e-6)
        ):
            yield


def _say(text: str, err: bool = False) -> None:
    # Names come from users' files, and control characters in them would reach the terminal as commands.
    text = re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)
    encoding = (sys.stderr if err else sys.stdout).encoding or "utf-8"
    typer.echo(text.encode(encoding, "replace").decode(encoding), err=err)


def _fail(message: str) -> NoReturn:
    _say(f"Error: {message}", err=True)
    raise typer.Exit(2)
