"""Memory budgets."""

import re
from pathlib import Path

from eigenaxis.errors import InputError

_POWERS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}
_CGROUP_FILES = [
    ("memory.max", "memory.stat", "anon"),
    ("memory/memory.limit_in_bytes", "memory/memory.stat", "total_rss"),
]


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
    """Bytes that this process can still take, within its container's limit."""
    import psutil

    free = [psutil.virtual_memory().available]
    root = Path("/sys/fs/cgroup")
    for limit, statistics, key in _CGROUP_FILES:
        try:
            used = dict(line.split() for line in (root / statistics).read_text().splitlines())[key]
            free.append(int((root / limit).read_text()) - int(used))
        except (OSError, ValueError, KeyError):
            continue  # No such controller, or the limit is "max".
    return min(free)


def budget(memory: int | None) -> int:
    """The user's budget, else half of what is available."""
    return memory or available_memory() // 2
