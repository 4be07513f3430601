"""Times the verbs on many tiny photos and on many classes, at two sizes each, to show how time and memory grow.

python3 bench/scale.py build/signet
"""

import os
import random
import struct
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

SIDE = 8
SETS = [(50_000, 10), (200_000, 10), (5_000, 500), (20_000, 2_000)]  # photos, classes


def noise_png(noise: random.Random) -> bytes:
    def chunk(name: bytes, body: bytes) -> bytes:
        return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))

    rows = b"".join(b"\0" + noise.randbytes(3 * SIDE) for _ in range(SIDE))
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", SIDE, SIDE, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows, 0)) + chunk(b"IEND", b"")


def make_set(folder: Path, photos: int, classes: int) -> None:
    noise = random.Random(1)
    for label in range(classes):
        (folder / f"sign{label}").mkdir(parents=True)
        for number in range(photos // classes):
            (folder / f"sign{label}/{number}.png").write_bytes(noise_png(noise))


def cost_of(*command: str | Path) -> str:
    with tempfile.TemporaryFile("w+") as log:
        child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
        if status != 0:
            log.seek(0)
            sys.exit(log.read())
    return f"{usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss / 1024:.0f} MiB"


def main() -> None:
    signet = sys.argv[1]
    os.environ["OMP_NUM_THREADS"] = "1"  # so that processor time is work, and not waiting
    print("| photos | classes | `train`, one epoch | `eval` | `predict` |\n| --- | --- | --- | --- | --- |")
    for photos, classes in SETS:
        with tempfile.TemporaryDirectory() as name:
            data, run = Path(name, "photos"), Path(name, "run")
            make_set(data, photos, classes)
            recipe = ("--size", str(SIDE), "--epochs", "1", "--batch", "256")
            costs = [cost_of(signet, "train", "asl-cnn", data, *recipe, "--out", run, "--device", "cpu")]
            for verb in ("eval", "predict"):
                costs.append(cost_of(signet, verb, run / "model.safetensors", data, "--device", "cpu"))
        print(f"| {photos:,} | {classes:,} | {' | '.join(costs)} |", flush=True)


if __name__ == "__main__":
    main()
