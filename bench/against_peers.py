"""Times Signet beside PyTorch and XLA on this machine, records it in bench/results/, and redraws docs/performance.md.

    python bench/against_peers.py --device cuda                     the usual rows
    python bench/against_peers.py --device cuda --rows 'i3d|vgg'    some of them
    python bench/against_peers.py --device cpu i3d/infer/batch:3/size:160/frames:16/stream:rgb
    python bench/against_peers.py --redraw                          only the page, from the results that there are

Only the usual rows are recorded.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import performance_page

BENCH = Path(__file__).resolve().parent
USUAL_ROWS: dict[str, dict[str, tuple[int, ...]]] = {
    "cuda": {
        "asl-cnn/train": (32, 256),
        "asl-cnn/infer": (1, 256),
        "vgg16/train": (64,),
        "vgg16/infer": (1, 64),
        "yolo-face/train": (16,),
        "yolo-face/infer": (1, 16),
        "i3d/train": (8,),
        "i3d/infer": (1, 8),
        "mobilenet/infer": (40, 320),
    },
    "cpu": {
        "asl-cnn/train": (32,),
        "asl-cnn/infer": (1,),
        "vgg16/infer": (1,),
        "yolo-face/infer": (1,),
        "i3d/infer": (1,),
        "mobilenet/infer": (40,),
    },
}
PEERS = {
    "cpu": ["time_pytorch.py", "cpu"],
    "untuned": ["time_pytorch.py", "untuned"],
    "tuned": ["time_pytorch.py", "tuned"],
    "compiled": ["time_pytorch.py", "compiled"],
    "xla": ["time_xla.py"],
}
# An allocator that keeps its memory makes PyTorch on the CPU up to 2.5 times faster.
KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "8000000000"}


def output_of(*command: str | Path, **environment: str) -> str:
    return subprocess.run(command, env=os.environ | environment, stdout=subprocess.PIPE, text=True, check=True).stdout


def time_signet(program: Path, device: str, row: str) -> tuple[dict[str, str], dict[str, float | None]]:
    """What it ran on, and its time."""
    network, work, *settings = row.split("/")
    flags = [f"--{setting.replace(':', '=')}" for setting in settings]
    flags += [f"--device={device}", f"--network={network}", f"--benchmark_filter=^{network}/{work}/"]
    found = json.loads(output_of(program, *flags, "--benchmark_format=json"))
    (run,) = found["benchmarks"]
    return found["context"], {"ms": run["real_time"] / 1e3, "spread": run["spread"], "mib": run.get("all_MiB")}


def measure(arguments: argparse.Namespace, rows: list[str]) -> dict[str, Any]:
    commit = arguments.commit or output_of("git", "-C", BENCH, "describe", "--always", "--dirty").strip()
    results: dict[str, Any] = {"rows": {}}
    for row in rows:
        context, time = time_signet(arguments.signet_bench, arguments.device, row)
        results["device"] = context["device"]
        results["rows"][row] = {"commit": commit, "signet": time, "peers": {}}
    for peer in arguments.peers or (["cpu"] if arguments.device == "cpu" else ["tuned", "compiled", "xla"]):
        script, *mode = PEERS[peer]
        for line in output_of(sys.executable, BENCH / "peers" / script, *mode, *rows, **KEEP_MEMORY).splitlines():
            found = json.loads(line)
            results["rows"][found["row"]]["peers"][found["peer"]] = found["time"] | {"version": found["version"]}
    return results


def record(results: dict[str, Any], folder: Path) -> None:
    """Rows that were not timed this time keep their earlier results."""
    path = folder / (re.sub(r"\W+", "-", results["device"]).strip("-").lower() + ".json")
    if path.exists():
        results = results | {"rows": json.loads(path.read_text())["rows"] | results["rows"]}
    folder.mkdir(exist_ok=True)
    path.write_text(json.dumps(results, indent=1) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("other_rows", nargs="*", metavar="ROW", help="rows of your own, in place of the usual ones")
    parser.add_argument("--device", choices=USUAL_ROWS, default="cuda")
    parser.add_argument("--rows", default="", help="a regular expression that picks among the usual rows")
    parser.add_argument("--peers", nargs="+", choices=PEERS, help="by default all but untuned")
    parser.add_argument("--signet-bench", type=Path, default=BENCH.parent / "build" / "signet-bench")
    parser.add_argument("--commit", help="that Signet was built from, where git cannot say")
    parser.add_argument("--redraw", action="store_true")
    arguments = parser.parse_args()

    if not arguments.redraw:
        usual = [f"{work}/batch:{n}" for work, batches in USUAL_ROWS[arguments.device].items() for n in batches]
        rows = arguments.other_rows or [row for row in usual if re.search(arguments.rows, row)]
        if not rows:
            parser.error(f"--rows matches none of {', '.join(usual)}")
        results = measure(arguments, rows)
        print(performance_page.table(results))
        if arguments.other_rows:
            return
        record(results, BENCH / "results")
    performance_page.redraw(BENCH / "results", BENCH.parent / "docs")


if __name__ == "__main__":
    main()
