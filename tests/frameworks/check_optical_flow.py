"""Optical flow must reach Middlebury's truth, and the presets that follow OpenCV's DualTVL1 must stay close to it."""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

Frames = list[NDArray[np.uint8]]  # BGR
Flow = NDArray[np.float32]

DATA = Path(os.environ.get("SIGNET_DATA", Path(__file__).resolve().parents[3] / "shared" / "data"))
MOST_ENDPOINT_ERROR = {"RubberWhale": 0.17, "Venus": 0.35}
SCHORR = {"scaleStep": 0.5, "warps": 3, "epsilon": 0.02}
TIMED_CLIP = "wlasl_drink_17730.mp4"


def signet_flow(signet: Path, frames: Frames, flags: str) -> tuple[Flow, float]:
    """The seconds include reading the frames and writing the result."""
    with tempfile.TemporaryDirectory() as folder:
        clip, out = Path(folder) / "clip", Path(folder) / "flow.npy"
        clip.mkdir()
        for number, frame in enumerate(frames):
            cv2.imwrite(str(clip / f"{number:03}.bmp"), frame)
        command = [str(signet), "flow", str(clip), "--out", str(out), "--json", *flags.split()]
        done = subprocess.run(command, check=True, capture_output=True)
        return np.load(out), json.loads(done.stdout)["seconds"]


def opencv_flow(frames: Frames, settings: dict[str, float]) -> tuple[Flow, float]:
    solver = cv2.optflow.DualTVL1OpticalFlow_create(**settings)  # type: ignore[attr-defined]
    greys = [cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY) for frame in frames]
    start = time.perf_counter()
    flows = [solver.calc(first, second, None) for first, second in itertools.pairwise(greys)]
    return np.stack(flows), time.perf_counter() - start


def read_clip(path: Path) -> Frames:
    capture = cv2.VideoCapture(str(path))
    frames: Frames = []
    while (frame := capture.read()[1]) is not None:
        frames.append(np.asarray(cv2.resize(frame, (340, 256)), np.uint8))
    return frames


def is_near(what: str, flow: Flow, expected: Flow, bound: float) -> bool:
    known = (np.abs(expected) < 1e9).all(axis=-1)
    distance = float(np.linalg.norm(flow[known] - expected[known], axis=-1).mean())
    print(f"{'ok' if distance <= bound else 'WRONG'}: {what}: {distance:.3f} pixels, at most {bound}")
    return distance <= bound


def follows_opencv(signet: Path, name: str, frames: Frames) -> list[bool]:
    """`fast` stops so early that the very iteration matters, so it is compared at a fixed count."""

    def agree(flags: str, settings: dict[str, float], bound: float) -> bool:
        return is_near(
            f"{name} {flags}", signet_flow(signet, frames, flags)[0], opencv_flow(frames, settings)[0], bound
        )

    fixed = SCHORR | {"epsilon": 0, "outerIterations": 1, "innnerIterations": 10}  # OpenCV's spelling
    return [
        agree("--preset opencv", {}, 0.1),
        agree("--preset fast --epsilon 0 --rounds 1 --iterations 10", fixed, 0.05),
    ]


def check_middlebury(signet: Path, name: str) -> list[bool]:
    folder = DATA / "middlebury_flow" / name
    frames = [np.asarray(cv2.imread(str(folder / f"frame{number}.png")), np.uint8) for number in (10, 11)]
    truth = np.asarray(cv2.readOpticalFlow(str(folder / "flow10.flo")), np.float32)
    flow = signet_flow(signet, frames, "")[0][0]
    accurate = is_near(f"{name}, default from the truth", flow, truth, MOST_ENDPOINT_ERROR[name])
    return [accurate, *follows_opencv(signet, name, frames)]


def check_clip(signet: Path, path: Path) -> list[bool]:
    frames = read_clip(path)
    middle = len(frames) // 2  # where the hands move
    return follows_opencv(signet, path.name, frames[middle - 4 : middle + 5])


def print_speeds(signet: Path, frames: Frames) -> None:
    """A busy machine would fail a bound on these, so there is none."""
    for preset, settings in (("opencv", {}), ("fast", SCHORR)):
        ours = (len(frames) - 1) / signet_flow(signet, frames, f"--preset {preset} --device cpu")[1]
        theirs = (len(frames) - 1) / opencv_flow(frames, settings)[1]
        print(f"speed on the CPU, {preset}: {ours:.1f} pairs/s against OpenCV's {theirs:.1f}, {ours / theirs:.1f}x")


def main() -> int:
    signet = Path(sys.argv[1]) / "signet"
    if not all((DATA / folder).is_dir() for folder in ("middlebury_flow", "sign_clips")):
        print(f"skipped: middlebury_flow or sign_clips is absent from {DATA}")
        return 0
    results = [right for name in MOST_ENDPOINT_ERROR for right in check_middlebury(signet, name)]
    results += [right for path in sorted((DATA / "sign_clips").glob("*.mp4")) for right in check_clip(signet, path)]
    print_speeds(signet, read_clip(DATA / "sign_clips" / TIMED_CLIP)[:40])
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
