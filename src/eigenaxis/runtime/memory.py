"""Memory budgets."""

import ctypes
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from eigenaxis.errors import InputError

_POWERS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}
# By controller, which is empty in version 2: the file of the limit, and the statistics that cannot be reclaimed.
_CGROUP_FILES = {
    "": ("memory.max", ("anon", "shmem")),
    "memory": ("memory.limit_in_bytes", ("total_rss", "total_shmem")),
}


def parse_size(size: int | float | str | None) -> int | None:
    """Bytes in 2_000_000, "2GB", "512 MiB" or "4g". None stays None."""
    if size is None:
        return None
    match = re.fullmatch(r"(\d+\.?\d*(?:e\+?\d{1,2})?)\s*([kmgt]?)(i?)b?", str(size).strip().lower())
    count = int(float(match[1]) * (1024 if match[3] else 1000) ** _POWERS[match[2]]) if match else 0
    if count < 10**5:
        raise InputError(f"memory is {size!r}. Give a size of 100kB or more with its unit, such as '2GB'.")
    return count


def format_size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:.3g} MB"


def available_memory() -> int:
    """Bytes that this process can still take, within the limits of its container or batch job."""
    import psutil

    return max(0, min([psutil.virtual_memory().available, *cgroup_room(Path("/"))]))


def cgroup_room(root: Path) -> Iterator[int]:
    """What is left under each limit on this process's control group and those above it."""
    try:
        groups = [line.split(":", 2) for line in (root / "proc/self/cgroup").read_text().splitlines()]
    except OSError:
        return
    for _, controller, name in groups:
        if controller not in _CGROUP_FILES:
            continue
        limit, keys = _CGROUP_FILES[controller]
        group = Path(name.lstrip("/"))
        for level in (group, *group.parents):
            folder = root / "sys/fs/cgroup" / controller / level
            try:
                allowed = int((folder / limit).read_text())
                used = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
            except (OSError, ValueError):
                continue  # A container does not show this level, or its limit is "max".
            yield allowed - sum(int(used.get(key, 0)) for key in keys)


def trim_heap() -> None:
    """Hand freed memory back to the system. glibc keeps it for each thread, which can double a tight budget."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def budget(memory: int | None) -> int:
    """The user's budget, else a quarter to a half of what is available.

    That is a power of two, so that small changes in free memory change neither the slabs nor the result's bits.
    """
    return memory or 2 ** max(available_memory().bit_length() - 2, 22)
