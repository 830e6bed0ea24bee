"""Alternating warm runs of eigenaxis and its peers, with each side's error and peak memory."""

import gc
import statistics
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from eigenaxis.runtime.memory import trim_heap


@dataclass
class Case:
    """`ours` and each peer do the same work and return something that `error` can judge.

    A peer whose error is above `tolerance` is shown, but is not the one to beat.
    """

    ours: Callable[[], Any]
    peers: dict[str, Callable[[], Any]]
    error: Callable[[Any], float]
    tolerance: float


@dataclass
class Workload:
    """`prepare` makes the data, using the scratch folder that it is given for any files."""

    name: str
    description: str
    prepare: Callable[[Path], Case]
    target: float | None = None


@dataclass
class Measure:
    error: float
    peak: int
    seconds: list[float] = field(default_factory=list)

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)


def peak_memory(run: Callable[[], Any]) -> tuple[Any, int]:
    """The result, and the most resident memory that this process and its children gained meanwhile."""
    process, done = psutil.Process(), threading.Event()

    def resident() -> int:
        try:
            return sum(member.memory_info().rss for member in (process, *process.children(recursive=True)))
        except psutil.Error:
            return 0

    def watch() -> None:
        while not done.wait(0.002):
            samples.append(resident())

    gc.collect()
    trim_heap()  # Freed memory that stays resident would hide what the run takes.
    samples = [resident()]
    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        result = run()
        samples.append(resident())
    finally:
        done.set()
        watcher.join()
    return result, max(samples) - samples[0]


def measure(case: Case, repeats: int, patience: float) -> dict[str, Measure]:
    """A first run warms each side and gives its error and memory. Sides slower than `patience` run only that once."""
    sides = {"eigenaxis": case.ours, **case.peers}
    case.ours()  # Compiled kernels load here, and are not counted as workspace.
    measures, first_seconds = {}, {}
    for name, run in sides.items():
        start = time.perf_counter()
        result, peak = peak_memory(run)
        first_seconds[name] = time.perf_counter() - start
        measures[name] = Measure(case.error(result), peak)
        del result
        if first_seconds[name] > patience:
            measures[name].seconds.append(first_seconds[name])
    for _ in range(repeats):
        for name, run in sides.items():
            if first_seconds[name] <= patience:
                measures[name].seconds.append(_time(run))
    return measures


def _time(run: Callable[[], Any]) -> float:
    time.sleep(0.15)  # BLAS's threads spin for a while after the other side's run.
    calls, start = 0, time.perf_counter()
    while not calls or time.perf_counter() - start < 0.1:
        run()
        calls += 1
    return (time.perf_counter() - start) / calls


def show(workload: Workload, case: Case, measures: dict[str, Measure]) -> None:
    ours = measures["eigenaxis"]
    print(f"\n{workload.name}: {workload.description}")
    print(f"  {'':36}{'time':>11}{'ratio':>8}{'error':>10}{'peak MB':>9}")
    for name, found in measures.items():
        seconds = f"{found.median:.3g} s" if found.median >= 0.1 else f"{1e3 * found.median:.3g} ms"
        remark = "" if found.error <= case.tolerance else "  misses the tolerance"
        ratio = found.median / ours.median
        print(f"  {name:36}{seconds:>11}{ratio:8.2f}{found.error:10.0e}{found.peak / 1e6:9.0f}{remark}")
    accurate = [found.median for found in measures.values() if found is not ours and found.error <= case.tolerance]
    if accurate:
        target = f" (target {workload.target:g}x)" if workload.target else ""
        print(f"  {min(accurate) / ours.median:.2f}x the fastest accurate peer{target}", flush=True)
