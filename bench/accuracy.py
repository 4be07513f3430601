"""Repeats the accuracy experiments of the docs, and prints each as a row of a table.

A figure is the last epoch's validation accuracy, as the median of three seeds. Where signers are left out, it is the
mean over leaving out each in turn. The exit status is 1 if a figure is under its goal. A detector's figure is its
average precision.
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
# Converted first, and then fine-tuned.
MOBILENET = "weights/keras/mobilenet_2_5_224_tf_no_top.h5"
FACE_DETECTOR = "weights/darknet/yoloface-500k-v2"
PUBLISHED = {
    "mobilenet": (MOBILENET, "mobilenet"),
    "mobilenet-lstm": (MOBILENET, "mobilenet"),
    "darknet": (f"{FACE_DETECTOR}.weights", f"{FACE_DETECTOR}.cfg"),
}
TO_FIT = "--epochs 300 --flip off --zoom 0 --shift 0"
CLIPS = ("isl_emergency/clips.csv",)


@dataclass(frozen=True)
class Experiment:
    model: str
    sets: tuple[str, ...]
    split: str
    goal: float | None = None
    quick: bool = False
    flags: str = ""

    @property
    def name(self) -> str:
        return f"{self.model} {self.flags}".strip() + f", {' + '.join(self.sets)}, {self.split}"


RANDOM, BY_SIGNER, GIVEN = "random split", "each signer left out", "its own split"
FIT = "scored on its training photos"
# The flags of each run of one seed.
SPLITS: dict[str, list[list[str]]] = {
    RANDOM: [[*LETTERS, "--split", "random"]],
    BY_SIGNER: [[*LETTERS, "--signer-pattern", r"hand(\d+)_", "--val-signers", signer] for signer in SIGNERS],
    GIVEN: [[]],
    FIT: [[]],
}
EXPERIMENTS = (
    Experiment("asl-cnn", ("asl_archive0",), RANDOM, 0.95, quick=True),
    Experiment("asl-cnn", ("asl_archive0",), BY_SIGNER, 0.80),
    Experiment("asl-cnn", ("asl_archive1",), RANDOM),
    Experiment("asl-cnn", ("asl_archive0", "asl_archive1"), RANDOM),
    Experiment("mobilenet", ("asl_archive0",), BY_SIGNER, 0.96),
    Experiment("mobilenet", ("asl_archive1",), RANDOM, 0.97, quick=True),
    Experiment("mobilenet", ("asl_archive0", "asl_archive1"), RANDOM, 0.97),
    Experiment("mobilenet", ("fer2013",), GIVEN, 0.40),
    Experiment("mobilenet-lstm", CLIPS, GIVEN, 0.80, flags="--stream flow --frames 16"),
    Experiment("mobilenet-lstm", CLIPS, GIVEN, 0.80, flags="--stream rgb --frames 16"),
    Experiment("i3d", CLIPS, GIVEN, 0.85, flags="--stream flow --frames 16 --size 112"),
    Experiment("i3d", CLIPS, GIVEN, 0.80, flags="--stream rgb --frames 16 --size 112"),
    Experiment("darknet", ("wider_face",), GIVEN, 0.737),  # 0.03 under where it starts
    Experiment("yolo-face", ("wider_face",), FIT, 0.90, flags=TO_FIT),
    Experiment("yolo-face", ("wider_face",), GIVEN, flags=TO_FIT),
)


def run(command: list[str | Path]) -> str:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(done.stderr)
    return done.stdout


def measure(experiment: Experiment, signet: Path, data: Path, device: str) -> list[float]:
    """One figure for each seed."""
    with tempfile.TemporaryDirectory() as folder:
        train: list[str | Path] = [signet, "train", experiment.model, *(data / name for name in experiment.sets)]
        train += [*experiment.flags.split(), "--cache", Path(folder) / "cache"]
        if experiment.model in PUBLISHED:
            weights = Path(folder) / "weights.safetensors"
            file, network = PUBLISHED[experiment.model]
            network = str(data / network) if network.endswith(".cfg") else network
            run([signet, "convert", data / file, "--as", network, "--out", weights])
            train += ["--weights", weights]

        def accuracy(split: list[str], seed: int) -> float:
            with tempfile.TemporaryDirectory() as out:
                common = ["--device", device, "--json"]
                result = json.loads(run([*train, *split, "--seed", str(seed), *common, "--out", out]))
                if experiment.split == FIT:
                    scoring = ["eval", result["model_file"], str(data / experiment.sets[0]), "--part", "train"]
                    return float(json.loads(run([signet, *scoring, *common]))["ap50"])
            return float(result["val_ap50" if "val_ap50" in result else "val_accuracy"])

        return [statistics.mean(accuracy(split, seed) for split in SPLITS[experiment.split]) for seed in SEEDS]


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
