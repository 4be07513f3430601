"""Times PyTorch on this machine's cores, on the steps that `signet-bench --device cpu` times.

PyTorch gets the faster of its two layouts, a fused Adam, batch norm already folded for inference, and an allocator
that keeps its memory. It starts from prepared floats and does no augmentation. Arguments choose rows by their start.
"""

import os
import statistics
import sys
import time
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import nn

KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "8000000000"}


def asl_cnn() -> nn.Module:
    layers: list[nn.Module] = []
    for inputs, outputs in ((3, 16), (16, 32), (32, 64)):
        layers += [nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
    return nn.Sequential(*layers, nn.Dropout(0.2), nn.Flatten(), nn.Linear(40000, 128), nn.ReLU(), nn.Linear(128, 13))


def vgg16() -> nn.Module:
    layers: list[nn.Module] = []
    inputs = 3
    for outputs, depth in ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3)):
        for _ in range(depth):
            layers += [nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU()]
            inputs = outputs
        layers.append(nn.MaxPool2d(2))
    top = [nn.Linear(25088, 4096), nn.ReLU(), nn.Linear(4096, 4096), nn.ReLU(), nn.Linear(4096, 1000)]
    return nn.Sequential(*layers, nn.Flatten(), *top)


def mobilenet() -> nn.Module:
    layers: list[nn.Module] = [nn.Conv2d(3, 32, 3, 2, 1), nn.ReLU6()]
    inputs = 32
    blocks = [(64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2), *[(512, 1)] * 5, (1024, 2), (1024, 1)]
    for outputs, stride in blocks:
        layers += [nn.Conv2d(inputs, inputs, 3, stride, 1, groups=inputs), nn.ReLU6()]
        layers += [nn.Conv2d(inputs, outputs, 1), nn.ReLU6()]
        inputs = outputs
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(1024, 1000))


def darknet_unit(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, stride, size // 2), nn.LeakyReLU(0.1, inplace=True))


class Residual(nn.Sequential):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return super().forward(x).add_(x)


class YoloFace(nn.Module):
    def __init__(self) -> None:
        super().__init__()

        def pair(inputs: int, narrow: int) -> list[nn.Module]:
            return [darknet_unit(inputs, narrow, 1), darknet_unit(narrow, 2 * narrow, 3)]

        self.stem = darknet_unit(3, 32, 3)
        self.groups = nn.ModuleList(
            nn.Sequential(darknet_unit(c, 2 * c, 3, 2), *(Residual(*pair(2 * c, c)) for _ in range(blocks)))
            for c, blocks in ((32, 4), (64, 8), (128, 8), (256, 8), (512, 4))
        )
        self.necks = nn.ModuleList(
            nn.Sequential(*pair(inputs, c), *pair(2 * c, c), darknet_unit(2 * c, c, 1))
            for inputs, c in ((1024, 512), (768, 256), (384, 128))
        )
        self.heads = nn.ModuleList(
            nn.Sequential(darknet_unit(c, 2 * c, 3), nn.Conv2d(2 * c, 18, 1)) for c in (512, 256, 128)
        )
        self.laterals = nn.ModuleList(darknet_unit(c, c // 2, 1) for c in (512, 256))

    def forward(self, x: torch.Tensor) -> list[torch.Tensor]:
        levels = [self.stem(x)]
        for group in self.groups:
            levels.append(group(levels[-1]))
        x = levels.pop()
        outputs = []
        for i, (neck, head) in enumerate(zip(self.necks, self.heads, strict=True)):
            if i > 0:
                x = torch.cat([F.interpolate(self.laterals[i - 1](x), scale_factor=2), levels.pop()], 1)
            x = neck(x)
            outputs.append(head(x))
        return outputs


class Branches(nn.ModuleList):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.cat([branch(x) for branch in self], 1)


def i3d(folded: bool) -> nn.Module:
    """Its padding is symmetric, which gives the same sizes as TensorFlow's without a padded copy."""

    def unit(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Sequential:
        norm = nn.Identity() if folded else nn.BatchNorm3d(outputs)
        return nn.Sequential(nn.Conv3d(inputs, outputs, size, stride, size // 2, bias=folded), norm, nn.ReLU(True))

    def mixed(inputs: int, b0: int, b1a: int, b1b: int, b2a: int, b2b: int, b3b: int) -> nn.Module:
        deep = [unit(inputs, a, 1) + unit(a, b, 3) for a, b in ((b1a, b1b), (b2a, b2b))]
        return Branches([unit(inputs, b0, 1), *deep, nn.Sequential(nn.MaxPool3d(3, 1, 1), unit(inputs, b3b, 1))])

    halve_space = nn.MaxPool3d((1, 3, 3), (1, 2, 2), (0, 1, 1))
    return nn.Sequential(
        unit(2, 64, 7, 2), halve_space, unit(64, 64, 1), unit(64, 192, 3), halve_space,
        mixed(192, 64, 96, 128, 16, 32, 32), mixed(256, 128, 128, 192, 32, 96, 64), nn.MaxPool3d(3, 2, 1),
        mixed(480, 192, 96, 208, 16, 48, 64), mixed(512, 160, 112, 224, 24, 64, 64),
        mixed(512, 128, 128, 256, 24, 64, 64), mixed(512, 112, 144, 288, 32, 64, 64),
        mixed(528, 256, 160, 320, 32, 128, 128), nn.MaxPool3d(2, ceil_mode=True),
        mixed(832, 256, 160, 320, 32, 128, 128), mixed(832, 384, 192, 384, 48, 128, 128),
        nn.AdaptiveAvgPool3d(1), nn.Flatten(), nn.Dropout(), nn.Linear(1024, 400),
    )  # fmt: skip


ROWS: dict[str, tuple[Callable[[], nn.Module], tuple[int, ...]]] = {
    "asl-cnn/train": (asl_cnn, (32, 3, 200, 200)),
    "asl-cnn/infer": (asl_cnn, (1, 3, 200, 200)),
    "vgg16/infer": (vgg16, (1, 3, 224, 224)),
    "yolo-face/infer": (YoloFace, (1, 3, 416, 416)),
    "i3d/train": (lambda: i3d(folded=False), (8, 2, 16, 112, 112)),
    "i3d/infer": (lambda: i3d(folded=True), (1, 2, 40, 224, 224)),
    "mobilenet/infer": (mobilenet, (40, 3, 224, 224)),
}


def median_ms(model: nn.Module, shape: tuple[int, ...], train: bool, layout: torch.memory_format) -> float:
    model = model.train(train).to(memory_format=layout)
    x = torch.randn(shape).to(memory_format=layout)
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    times: list[float] = []
    while len(times) < 5 or (len(times) < 11 and sum(times) < 2000):
        start = time.perf_counter()
        with torch.set_grad_enabled(train):
            y = model(x)
        if train:
            optimizer.zero_grad()
            F.cross_entropy(y, torch.arange(len(x)) % 13).backward()
            optimizer.step()
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times[2:])


def main() -> None:
    if not KEEP_MEMORY.items() <= os.environ.items():  # the allocator reads these only as a process starts
        os.execve(sys.executable, [sys.executable, *sys.argv], {**os.environ, **KEEP_MEMORY})
    print(f"PyTorch {torch.__version__}, {torch.get_num_threads()} threads")
    for name, (network, shape) in ROWS.items():
        if not name.startswith(tuple(sys.argv[1:]) or ""):
            continue
        layouts = (torch.contiguous_format, torch.channels_last if len(shape) == 4 else torch.channels_last_3d)
        best = min(median_ms(network(), shape, name.endswith("train"), layout) for layout in layouts)
        print(f"{name}/batch:{shape[0]}  {best:.2f} ms", flush=True)


if __name__ == "__main__":
    main()
