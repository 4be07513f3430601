"""Times PyTorch on this machine's cores, on the steps that `signet-bench --device cpu` times.

PyTorch gets the faster of its two layouts, a fused Adam, batch norm already folded, and an allocator that keeps its
memory. It starts from prepared floats and does no augmentation.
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


def median_ms(
    network: Callable[[], nn.Module], size: int, train: bool, batch: int, layout: torch.memory_format
) -> float:
    model = network().train(train).to(memory_format=layout)
    x = torch.randn(batch, 3, size, size).to(memory_format=layout)
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    times = []
    for _ in range(11):
        start = time.perf_counter()
        with torch.set_grad_enabled(train):
            y = model(x)
        if train:
            optimizer.zero_grad()
            F.cross_entropy(y, torch.arange(batch) % 13).backward()
            optimizer.step()
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times[2:])


def main() -> None:
    if not KEEP_MEMORY.items() <= os.environ.items():  # the allocator reads these only as a process starts
        os.execve(sys.executable, [sys.executable, *sys.argv], {**os.environ, **KEEP_MEMORY})
    print(f"PyTorch {torch.__version__}, {torch.get_num_threads()} threads")
    rows = ((asl_cnn, 200, True, 32), (asl_cnn, 200, False, 1), (vgg16, 224, False, 1), (mobilenet, 224, False, 40))
    for network, size, train, batch in rows:
        layouts = (torch.contiguous_format, torch.channels_last)
        best = min(median_ms(network, size, train, batch, layout) for layout in layouts)
        print(f"{network.__name__}/{'train' if train else 'infer'}/batch:{batch}  {best:.2f} ms", flush=True)


if __name__ == "__main__":
    main()
