"""Time chosen workloads beside their peers, and print time, ratio, error and peak memory."""

import argparse
import fnmatch
import importlib
import pkgutil
import tempfile
from pathlib import Path

from benchmarks import harness, workloads

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", help="GROUP or GROUP/WORKLOAD, with * as a wildcard; none lists them all")
parser.add_argument("--repeats", type=int, default=5, help="timed runs of each side")
parser.add_argument("--patience", type=float, default=10, help="a side slower than this many seconds runs once")
parser.add_argument("--alone", action="store_true", help="leave out the peers")


def main() -> None:
    arguments = parser.parse_args()
    patterns = [name.partition("/")[::2] for name in arguments.names]
    for group in (module.name for module in pkgutil.iter_modules(workloads.__path__)):
        wanted = [pattern or "*" for head, pattern in patterns if fnmatch.fnmatch(group, head)]
        if patterns and not wanted:
            continue
        for workload in importlib.import_module(f"benchmarks.workloads.{group}").WORKLOADS:
            if not patterns:
                print(f"{group + '/' + workload.name:32}{workload.description}")
            elif any(fnmatch.fnmatch(workload.name, pattern) for pattern in wanted):
                with tempfile.TemporaryDirectory() as scratch:
                    case = workload.prepare(Path(scratch))
                    if arguments.alone:
                        case.peers = {}
                    harness.show(workload, case, harness.measure(case, arguments.repeats, arguments.patience))


if __name__ == "__main__":
    main()
