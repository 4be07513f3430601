"""Compares two results of `signet-bench --benchmark_out=FILE`. Exits with 1 if a row failed or became slower.

A change counts only if it is larger than both rows' spreads together, and than --least.
"""

import argparse
import json
import math
import sys
from pathlib import Path
from typing import Any


def rows_of(path: Path) -> dict[str, Any]:
    results = json.loads(path.read_text())
    print(f"{path}: {results['context']['device']}")
    return {row["name"].split("/iterations:")[0]: row for row in results["benchmarks"]}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("before", type=Path)
    parser.add_argument("after", type=Path)
    parser.add_argument("--least", type=float, default=0.02, help="the smallest change that counts (default: 0.02)")
    arguments = parser.parse_args()
    before, after = rows_of(arguments.before), rows_of(arguments.after)

    speedups, worse = [], 0
    print(f"{'before, us':>12} {'after, us':>12} {'speed':>7} {'noise':>6}")
    for name in before | after:
        old, new = before.get(name), after.get(name)
        if new and new.get("error_occurred"):
            worse += 1
            print(f"{'FAILED':>40}  {name}: {new['error_message']}")
        elif not old or not new or old.get("error_occurred"):
            print(f"{'timed only ' + ('after' if new else 'before'):>40}  {name}")
        else:
            speedup = old["real_time"] / new["real_time"]
            noise = max(old["spread"] + new["spread"], arguments.least)
            verdict = "faster" if speedup > 1 + noise else "SLOWER" if speedup < 1 / (1 + noise) else ""
            worse += verdict == "SLOWER"
            speedups.append(speedup)
            print(f"{old['real_time']:12.1f} {new['real_time']:12.1f} {speedup:6.2f}x {noise:6.0%}  {name} {verdict}")
    if speedups:
        print(f"Geometric mean of {len(speedups)} rows: {math.exp(sum(map(math.log, speedups)) / len(speedups)):.3f}x")
    return 1 if worse else 0


if __name__ == "__main__":
    sys.exit(main())
