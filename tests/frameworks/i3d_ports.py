"""I3D as its two ports have it, with their names, their layouts and random weights. Neither shares code with Signet."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

os.environ["KERAS_BACKEND"] = "torch"

import h5py
import keras
import numpy as np
import torch
import torch.nn.functional as F
from keras import layers
from torch import Tensor, nn

# A number is a max pool's size, of stride 2.
TABLE: dict[str, Any] = {
    "3b": (64, 96, 128, 16, 32, 32),
    "3c": (128, 128, 192, 32, 96, 64),
    "4a": 3,
    "4b": (192, 96, 208, 16, 48, 64),
    "4c": (160, 112, 224, 24, 64, 64),
    "4d": (128, 128, 256, 24, 64, 64),
    "4e": (112, 144, 288, 32, 64, 64),
    "4f": (256, 160, 320, 32, 128, 128),
    "5a": 2,
    "5b": (256, 160, 320, 32, 128, 128),
    "5c": (384, 192, 384, 48, 128, 128),
}


def pad_same(x: Tensor, sizes: Sequence[int], strides: Sequence[int], value: float = 0) -> Tensor:
    pads: list[int] = []
    for length, size, stride in zip(x.shape[2:], sizes, strides, strict=True):
        total = max((math.ceil(length / stride) - 1) * stride + size - length, 0)
        pads = [total // 2, total - total // 2, *pads]
    return F.pad(x, pads, value=value)


def pool(x: Tensor, sizes: Sequence[int], strides: Sequence[int]) -> Tensor:
    """The port pads with zeros. After a ReLU that gives the same values, but lets padding take a zero's gradient."""
    return F.max_pool3d(pad_same(x, sizes, strides, -math.inf), list(sizes), list(strides))


class Unit(nn.Module):
    def __init__(self, inputs: int, outputs: int, size: int = 1, stride: int = 1) -> None:
        super().__init__()
        self.conv3d = nn.Conv3d(inputs, outputs, size, stride, bias=False)
        self.bn = nn.BatchNorm3d(outputs, eps=1e-3)
        nn.init.normal_(self.conv3d.weight, std=math.sqrt(1.5 / (inputs * size**3)))
        self.bn.running_mean, self.bn.running_var = torch.randn(outputs) / 10, torch.rand(outputs) + 0.5
        nn.init.uniform_(self.bn.weight, 0.8, 1.2)
        nn.init.normal_(self.bn.bias, std=0.1)

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.bn(self.conv3d(pad_same(x, self.conv3d.kernel_size, self.conv3d.stride))))


class Mixed(nn.Module):
    def __init__(self, inputs: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.b0, self.b3b = Unit(inputs, widths[0]), Unit(inputs, widths[5])
        self.b1a, self.b1b = Unit(inputs, widths[1]), Unit(widths[1], widths[2], 3)
        self.b2a, self.b2b = Unit(inputs, widths[3]), Unit(widths[3], widths[4], 3)

    def forward(self, x: Tensor) -> Tensor:
        pooled = pool(x, (3, 3, 3), (1, 1, 1))
        return torch.cat([self.b0(x), self.b1b(self.b1a(x)), self.b2b(self.b2a(x)), self.b3b(pooled)], 1)


class TorchI3d(nn.Module):
    """As pytorch-i3d and WLASL have it: from [batch, channels, frames, height, width] to [batch, classes, steps]."""

    def __init__(self, channels: int, classes: int) -> None:
        super().__init__()
        self.logits = nn.ModuleDict({"conv3d": nn.Conv3d(1024, classes, 1)})
        self.Conv3d_1a_7x7 = Unit(channels, 64, 7, 2)
        self.Conv3d_2b_1x1, self.Conv3d_2c_3x3 = Unit(64, 64), Unit(64, 192, 3)
        channels = 192
        for name, row in TABLE.items():
            if not isinstance(row, int):
                self.add_module(f"Mixed_{name}", Mixed(channels, row))
                channels = row[0] + row[2] + row[4] + row[5]

    def forward(self, x: Tensor, mask: Tensor | float = 1) -> Tensor:
        x = pool(self.Conv3d_1a_7x7(x), (1, 3, 3), (1, 2, 2))
        x = pool(self.Conv3d_2c_3x3(self.Conv3d_2b_1x1(x)), (1, 3, 3), (1, 2, 2))
        for name, row in TABLE.items():
            x = pool(x, (row,) * 3, (2, 2, 2)) if isinstance(row, int) else self.get_submodule(f"Mixed_{name}")(x)
        logits: Tensor = self.logits["conv3d"](F.avg_pool3d(x, (2, *x.shape[3:]), 1) * mask)
        return logits.squeeze(4).squeeze(3)


def keras_base(shape: Sequence[int]) -> Any:
    """keras-kinetics-i3d with no top."""
    random = np.random.default_rng(1)

    def unit(name: str, x: Any, channels: int, size: int = 1, stride: int = 1) -> Any:
        start = keras.initializers.VarianceScaling(1.5)
        conv = layers.Conv3D(channels, size, stride, "same", use_bias=False, kernel_initializer=start)
        conv.name = f"Conv3d_{name}_conv"
        norm = layers.BatchNormalization(scale=False, name=f"Conv3d_{name}_bn")
        x = norm(conv(x))
        norm.set_weights([*random.normal(0, 0.1, (2, channels)), random.uniform(0.5, 1.5, channels)])
        return layers.ReLU()(x)

    clips = keras.Input(shape)
    x = layers.MaxPool3D((1, 3, 3), (1, 2, 2), "same")(unit("1a_7x7", clips, 64, 7, 2))
    x = layers.MaxPool3D((1, 3, 3), (1, 2, 2), "same")(unit("2c_3x3", unit("2b_1x1", x, 64), 192, 3))
    for name, row in TABLE.items():
        if isinstance(row, int):
            x = layers.MaxPool3D(row, 2, "same")(x)
            continue
        b0 = unit(f"{name}_0a_1x1", x, row[0])
        b1 = unit(f"{name}_1b_3x3", unit(f"{name}_1a_1x1", x, row[1]), row[2], 3)
        b2 = unit(f"{name}_2b_3x3", unit(f"{name}_2a_1x1", x, row[3]), row[4], 3)
        b3 = unit(f"{name}_3b_1x1", layers.MaxPool3D(3, 1, "same")(x), row[5])
        x = layers.Concatenate()([b0, b1, b2, b3])
    return keras.Model(clips, layers.AveragePooling3D((2, *x.shape[2:4]), 1)(x))


def with_top(base: Any, classes: int, nested: bool) -> Any:
    """Schorr's code adds the top as a model of its own."""

    def top(x: Any) -> Any:
        x = layers.Conv3D(classes, 1, bias_initializer="random_normal", name="Conv3d_6a_1x1_conv")(x)
        return layers.GlobalAveragePooling3D()(x)

    if not nested:
        return keras.Model(base.input, top(base.output))
    features = keras.Input(base.output.shape[1:])
    return keras.Model(base.input, keras.Model(features, top(features), name="i3d_top")(base.output))


def save_as_keras_2(model: Any, path: Path) -> None:
    """The layout of save_weights() in 2018, in which the published files are."""
    with h5py.File(path, "w") as file:
        file.attrs["layer_names"] = np.array([layer.name.encode() for layer in model.layers])
        file.attrs["backend"] = np.bytes_("tensorflow")
        for layer in model.layers:
            group = file.create_group(layer.name)
            names = [f"{layer.name}_1/{weight.name}:0" for weight in layer.weights]
            group.attrs["weight_names"] = np.array([name.encode() for name in names])
            for name, values in zip(names, layer.get_weights(), strict=True):
                group[name] = values
