"""A piece of work that Signet and its peers are each timed on, and the line of JSON that gives a time."""

import json
import statistics
from dataclasses import dataclass

USUAL_SIZES = {"asl-cnn": 200, "vgg16": 224, "yolo-face": 416, "i3d": 224, "mobilenet": 224}


@dataclass(frozen=True)
class Row:
    network: str
    trains: bool
    batch: int
    size: int
    frames: int
    stream: str

    @staticmethod
    def named(name: str) -> "Row":
        """From NETWORK/train|infer/batch:N, and then any of /size:N, /frames:N and /stream:rgb."""
        network, work, *settings = name.split("/")
        given = dict(setting.split(":") for setting in settings)
        size = int(given.get("size", USUAL_SIZES[network]))
        frames, stream = int(given.get("frames", 40)), given.get("stream", "flow")
        return Row(network, work == "train", int(given["batch"]), size, frames, stream)

    @property
    def sample(self) -> tuple[int, ...]:
        """Channels first."""
        if self.network == "i3d":
            return (2 if self.stream == "flow" else 3, self.frames, self.size, self.size)
        return (3, self.size, self.size)

    @property
    def uses_sgd(self) -> bool:
        return self.network in ("vgg16", "yolo-face")


def report(row: str, peer: str, version: str, rounds_ms: list[float], peak_mib: int | None = None) -> None:
    lower, median, upper = statistics.quantiles(rounds_ms, method="inclusive")
    time = {"ms": median, "spread": (upper - lower) / median, "mib": peak_mib}
    print(json.dumps({"row": row, "peer": peer, "version": version, "time": time}), flush=True)
