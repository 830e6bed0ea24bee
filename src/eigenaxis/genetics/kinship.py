"""Relatives, by KING-robust kinship, which population structure does not inflate."""

import heapq
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from eigenaxis.errors import InputError
from eigenaxis.genetics.pairs import fill_kinship, planes_of
from eigenaxis.matrices.packed_calls import Calls
from eigenaxis.runtime.arrays import Array, spans_of
from eigenaxis.runtime.threads import thread_count, tracked_map

MOST_VARIANTS = 2**17
MOST_PAIRS = 5_000_000


@dataclass(frozen=True)
class Relatives:
    """Pairs of samples, as two row numbers each in `pairs`, with their kinship."""

    pairs: Array
    kinship: Array

    def to_leave_out(self) -> Array:
        """Until no pair remains, the sample with most relatives; of equals, the later one."""
        relatives: dict[int, set[int]] = defaultdict(set)
        for one, other in self.pairs.tolist():
            relatives[one].add(other)
            relatives[other].add(one)
        queue, removed = sorted((-len(others), -sample) for sample, others in relatives.items()), []
        while queue:
            count, sample = (-number for number in heapq.heappop(queue))
            if count == len(relatives[sample]):
                removed.append(sample)
                for other in relatives[sample]:
                    relatives[other].discard(sample)
            elif relatives[sample]:
                heapq.heappush(queue, (-len(relatives[sample]), -sample))
        return np.array(sorted(removed), int)


def find_relatives(calls: Calls, among: Array, limit: float) -> Relatives:
    """The pairs of marked samples whose kinship is above `limit`."""
    # In random order, the first variants are a fair sample of the genome for the kernel's screening.
    shuffled = np.random.default_rng(0).permutation(len(calls))[:MOST_VARIANTS]
    rows = np.flatnonzero(among)
    samples = calls[shuffled].transposed()[rows]
    room = min(2**25, (calls.memory or 2**40) // (8 * thread_count())) // samples.width
    bands = spans_of(len(rows), max(8, min(room, 2048, len(rows) // (4 * thread_count()))))

    def search(band: slice) -> list[tuple[Array, Array]]:
        later, found, count = planes_of(samples.read(band)), [], 0
        for span in spans_of(band.stop, max(8, min(room, 128))):
            ordered = np.arange(span.start, span.stop) < np.arange(band.start, band.stop)[:, None]
            kinship = np.where(ordered, 0.0, np.nan)
            fill_kinship(later, planes_of(samples.read(span)), limit, kinship)
            close = kinship > limit
            found.append((np.argwhere(close)[:, ::-1] + np.array([span.start, band.start]), kinship[close]))
            _check_count(count := count + len(found[-1][1]), limit)
        return found

    found: list[tuple[Array, Array]] = []
    total = 0
    for part in tracked_map(search, bands, "Kinship"):
        found += part
        _check_count(total := total + sum(len(values) for _, values in part), limit)
    pairs, kinship = (np.concatenate(parts) for parts in zip(*found, strict=True))
    order = np.lexsort(pairs.T)
    return Relatives(rows[pairs[order]], kinship[order])


def _check_count(pairs: int, limit: float) -> None:
    if pairs > MOST_PAIRS:
        raise InputError(f"Over {MOST_PAIRS:,} pairs of samples have a kinship above {limit:g}. Raise --kinship.")
