"""Where each row came from."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from eigenaxis.dynamics.molecules.system import Piece
from eigenaxis.dynamics.results import measures
from eigenaxis.runtime.arrays import Array


@dataclass(frozen=True)
class Timeline:
    """For each row: its run, from 0; its frame in that run; its time in ps, if the files state one; and its label.

    A label counts the frames of all runs as if these were joined.
    """

    run_names: tuple[str, ...]
    runs: Array
    frames: Array
    times: Array | None
    labels: Array

    @classmethod
    def of(cls, pieces: Sequence[Piece]) -> "Timeline":
        names = [Path(run.name).name for run, _ in pieces]
        if len(set(names)) < len(names):
            names = [f"{number}: {name}" for number, name in enumerate(names, 1)]
        runs = np.repeat(np.arange(len(pieces)), [len(frames) for _, frames in pieces])
        frames = np.concatenate([frames for _, frames in pieces])
        times = [run.times[frames] for run, frames in pieces if run.times is not None]
        timed = len(times) == len(pieces) and all(np.isfinite(t).all() and (np.diff(t) > 0).all() for t in times)
        before = np.cumsum([0, *(run.n_frames for run, _ in pieces)])
        return cls(tuple(names), runs, frames, np.concatenate(times) if timed else None, before[runs] + frames)

    @property
    def subject(self) -> str:
        return ", ".join(self.run_names) if len(self.run_names) <= 3 else f"{len(self.run_names)} runs"

    @property
    def spans(self) -> list[slice]:
        """The rows of each run."""
        edges = np.searchsorted(self.runs, np.arange(len(self.run_names) + 1)).tolist()
        return list(map(slice, edges[:-1], edges[1:]))

    def cosine_content(self, scores: Any) -> Array:
        """The mean over the runs, by their lengths, since joined runs are no course in time."""
        contents = [measures.cosine_content(np.asarray(scores[span])) for span in self.spans]
        return np.bincount(self.runs) @ np.array(contents) / len(self.runs)

    def color_variables(self) -> dict[str, Array]:
        course = {"frame": self.frames} if self.times is None else {"time (ps)": self.times}
        return course if len(self.run_names) == 1 else {"run": np.array(self.run_names)[self.runs]} | course

    def write(self, path: Path) -> None:
        import polars as pl

        from eigenaxis.api.tabular import write_frame

        runs = pl.Series(self.run_names).gather(self.runs)
        columns = {"frame": self.labels, "run": runs, "frame_in_run": self.frames}
        write_frame(path, pl.DataFrame(columns | ({} if self.times is None else {"time_ps": self.times})))
