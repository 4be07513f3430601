"""Repeats the accuracy experiments of the docs, and prints each as a row of a table.

A figure is the last epoch's validation accuracy, as the median of three seeds. Where signers are left out, it is the
mean over leaving out each in turn. The exit status is 1 if a figure is under its goal.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

SEEDS = (0, 1, 2)
SIGNERS = ("1", "2", "3", "4", "5")
LETTERS = ("--classes", "a-m", "--balance")


@dataclass(frozen=True)
class Experiment:
    model: str
    sets: tuple[str, ...]
    goal: float | None = None
    by_signer: bool = False
    quick: bool = False

    @property
    def name(self) -> str:
        return f"{self.model}, {' + '.join(self.sets)}, {'each signer left out' if self.by_signer else 'random split'}"


EXPERIMENTS = (
    Experiment("asl-cnn", ("asl_archive0",), 0.95, quick=True),
    Experiment("asl-cnn", ("asl_archive0",), 0.80, by_signer=True),
    Experiment("asl-cnn", ("asl_archive1",)),
    Experiment("asl-cnn", ("asl_archive0", "asl_archive1")),
)


def train(signet: Path, arguments: list[str]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run([signet, "train", *arguments, "--json", "--out", folder], capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(done.stderr)
    return float(json.loads(done.stdout)["val_accuracy"])


def measure(experiment: Experiment, signet: Path, data: Path, device: str) -> list[float]:
    """One figure for each seed."""
    common = [experiment.model, *(str(data / name) for name in experiment.sets), *LETTERS, "--device", device]
    splits = [["--split", "random"]]
    if experiment.by_signer:
        splits = [["--signer-pattern", r"hand(\d+)_", "--val-signers", signer] for signer in SIGNERS]
    return [
        statistics.mean(train(signet, [*common, *split, "--seed", str(seed)]) for split in splits) for seed in SEEDS
    ]


def main() -> int:
    root = Path(__file__).resolve().parent.parent
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--signet", type=Path, default=root / "build/signet")
    parser.add_argument("--data", type=Path, default=os.environ.get("SIGNET_DATA", root.parent / "shared/data"))
    parser.add_argument("--device", default="auto")
    parser.add_argument("--only", default="", help="run the experiments whose names hold this text")
    parser.add_argument("--quick", action="store_true", help="run only the main experiment of each model")
    options = parser.parse_args()

    all_reached = True
    print("| experiment | seeds | median | goal |\n| --- | --- | --- | --- |")
    for experiment in EXPERIMENTS:
        if options.only not in experiment.name or (options.quick and not experiment.quick):
            continue
        if not all((options.data / name).exists() for name in experiment.sets):
            print(f"| {experiment.name} | skipped: its data is not in {options.data} | | |")
            continue
        figures = measure(experiment, options.signet, options.data, options.device)
        median = statistics.median(figures)
        all_reached &= median >= (experiment.goal or 0)
        seeds = ", ".join(f"{figure:.3f}" for figure in figures)
        print(f"| {experiment.name} | {seeds} | {median:.3f} | {experiment.goal or ''} |", flush=True)
    return 0 if all_reached else 1


if __name__ == "__main__":
    sys.exit(main())
