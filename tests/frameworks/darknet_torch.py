"""Darknet in PyTorch, written from the formats and the papers: layers, decoding, suppression and the loss."""

import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

ACTIVATIONS = {
    "linear": lambda x: x,
    "leaky": lambda x: F.leaky_relu(x, 0.1),
    "relu": F.relu,
    "relu6": F.relu6,
    "logistic": torch.sigmoid,
    "swish": F.silu,
    "mish": F.mish,
}


def sections_of(cfg: str) -> list[dict[str, str]]:
    sections: list[dict[str, str]] = []
    for word in cfg.split():
        if word.startswith("["):
            sections.append({"kind": word[1:-1]})
        else:
            key, value = word.split("=")
            sections[-1][key] = value
    return sections


def numbers(text: str) -> list[int]:
    return [int(number) for number in text.split(",")]


@dataclass
class Head:
    raw: Tensor  # [batch, channels, rows, columns]
    settings: dict[str, str]
    size: tuple[int, int]  # of the input: width and height

    @property
    def anchors(self) -> Tensor:
        return torch.tensor(numbers(self.settings["anchors"])).double().view(-1, 2) / torch.tensor(self.size)

    @property
    def mask(self) -> list[int]:
        return numbers(self.settings["mask"])

    @property
    def logits(self) -> Tensor:
        """[batch, rows, columns, anchors, 5 + classes]"""
        return self.raw.permute(0, 2, 3, 1).unflatten(3, (len(self.mask), -1))

    @property
    def corners(self) -> Tensor:
        rows, columns = self.raw.shape[2:]
        cells = torch.stack(torch.meshgrid(torch.arange(columns), torch.arange(rows), indexing="xy"), -1)[:, :, None]
        reach = float(self.settings.get("scale_x_y", 1))
        centres = (cells + self.logits[..., :2].sigmoid() * reach - (reach - 1) / 2) / torch.tensor([columns, rows])
        return to_corners(torch.cat([centres, self.logits[..., 2:4].exp() * self.anchors[self.mask]], -1))


class Network:
    """Its weights are random, and made in the order of a .weights file when it first runs."""

    def __init__(self, cfg: str) -> None:
        self.layers = sections_of(cfg)[1:]
        self.weights: dict[str, Tensor] = {}
        self.dtype = torch.float64

    def weight(self, name: str, shape: tuple[int, ...], centre: float, spread: float) -> Tensor:
        if name not in self.weights:
            self.weights[name] = (centre + spread * (2 * torch.rand(shape) - 1)).double().requires_grad_()
        return self.weights[name].to(self.dtype)

    def convolve(self, name: str, layer: dict[str, str], x: Tensor, training: bool) -> Tensor:
        filters, size, groups = (int(layer.get(key, 1)) for key in ("filters", "size", "groups"))
        normalized = "batch_normalize" in layer
        bias = self.weight(f"{name}_bn.shift" if normalized else f"{name}.bias", (filters,), 0, 0.3)
        if normalized:
            scale = self.weight(f"{name}_bn.scale", (filters,), 0.8, 0.2)
            mean = self.weight(f"{name}_bn.mean", (filters,), 0, 0.2).detach().clone()
            variance = self.weight(f"{name}_bn.variance", (filters,), 1, 0.3).detach().clone()
        inputs = x.shape[1] // groups
        kernel = self.weight(f"{name}.weight", (filters, inputs, size, size), 0, (3 / inputs) ** 0.5 / size)
        padding = size // 2 if "pad" in layer else 0
        x = F.conv2d(x, kernel, None if normalized else bias, int(layer.get("stride", 1)), padding, groups=groups)
        return F.batch_norm(x, mean, variance, scale, bias, training, eps=1e-5) if normalized else x

    def __call__(self, x: Tensor, training: bool = False) -> list[Head]:
        size = (x.shape[3], x.shape[2])
        x = x.to(self.dtype)
        outputs: list[Tensor] = []
        heads = []
        for layer in self.layers:
            match layer["kind"]:
                case "convolutional":
                    x = self.convolve(f"conv{len(outputs)}", layer, x, training)
                case "maxpool":
                    window = int(layer["size"])
                    padded = F.pad(x, [(window - 1) // 2, window // 2] * 2, value=-torch.inf)
                    x = F.max_pool2d(padded, window, int(layer["stride"]))
                case "avgpool":
                    x = x.mean((2, 3), keepdim=True)
                case "shortcut":
                    x = x + outputs[int(layer["from"])]
                case "scale_channels":
                    x = x * outputs[int(layer["from"])]
                case "route":
                    groups, group = int(layer.get("groups", 1)), int(layer.get("group_id", 0))
                    x = torch.cat([outputs[i].chunk(groups, 1)[group] for i in numbers(layer["layers"])], 1)
                case "upsample":
                    x = F.interpolate(x, scale_factor=2)
                case "yolo":
                    heads.append(Head(x.double(), layer, size))
            x = ACTIVATIONS[layer.get("activation", "linear")](x)
            outputs.append(x)
        return heads

    def save(self, path: Path, tensors: int | None = None) -> None:
        with path.open("wb") as file:
            file.write(struct.pack("<iiiq", 0, 2, 5, 0))
            for tensor in list(self.weights.values())[:tensors]:
                file.write(tensor.detach().numpy().astype(np.float32).tobytes())


def to_corners(boxes: Tensor) -> Tensor:
    return torch.cat([boxes[..., :2] - boxes[..., 2:] / 2, boxes[..., :2] + boxes[..., 2:] / 2], -1)


def iou_and_giou(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    def area(low: Tensor, high: Tensor) -> Tensor:
        return (high - low).clamp(min=0).prod(-1)

    common = area(torch.maximum(a[..., :2], b[..., :2]), torch.minimum(a[..., 2:], b[..., 2:]))
    hull = area(torch.minimum(a[..., :2], b[..., :2]), torch.maximum(a[..., 2:], b[..., 2:]))
    union = area(a[..., :2], a[..., 2:]) + area(b[..., :2], b[..., 2:]) - common
    return common / union, common / union - (hull - union) / hull


def detect(heads: list[Head], picture: int, threshold: float) -> list[tuple[int, float, Tensor]]:
    """Each box's class, score and corners."""
    corners = torch.cat([head.corners[picture].flatten(0, 2) for head in heads])
    chances = torch.cat([head.logits[picture].flatten(0, 2) for head in heads]).sigmoid()
    scores, labels = (chances[:, 4:5] * chances[:, 5:]).max(1)
    kept: list[tuple[int, float, Tensor]] = []
    for i in scores.argsort(descending=True)[: int((scores > threshold).sum())]:
        if all(label != labels[i] or iou_and_giou(box, corners[i])[0] <= 0.45 for label, _, box in kept):
            kept.append((int(labels[i]), scores[i].item(), corners[i]))
    return kept


def loss_of(head: Head, picture: int, truths: Tensor, weights: tuple[float, ...]) -> Tensor:
    """`truths` are rows of a YOLO label file. Targets go from each of them to its predictions."""
    logits, corners = head.logits[picture], head.corners[picture]
    rows, columns = logits.shape[:2]
    idle = torch.ones(logits.shape[:3], dtype=torch.bool)
    claims = []
    for truth in truths:
        idle &= iou_and_giou(corners, to_corners(truth[1:]))[0] <= float(head.settings.get("ignore_thresh", 0.5))
        fits = iou_and_giou(F.pad(head.anchors, (2, 0)), F.pad(truth[3:], (2, 0)))[0]
        for slot, anchor in enumerate(head.mask):
            if anchor == fits.argmax() or fits[anchor] > float(head.settings.get("iou_thresh", 1)):
                claims.append((fits[anchor].item(), (int(truth[2] * rows), int(truth[1] * columns), slot), truth))

    def cross_entropy(logit: Tensor, target: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(logit, target, reduction="sum")

    loss = logits.new_zeros(())
    for place, truth in {place: truth for _, place, truth in sorted(claims, key=lambda claim: claim[0])}.items():
        idle[place] = False
        own = logits[place]
        loss = loss + weights[0] * cross_entropy(own[5:], F.one_hot(truth[0].long(), len(own) - 5).double())
        loss = loss + weights[1] * (1 - iou_and_giou(corners[place], to_corners(truth[1:]))[1])
        loss = loss + weights[2] * cross_entropy(own[4], torch.ones_like(own[4]))
    return loss + weights[3] * cross_entropy(logits[idle][:, 4], torch.zeros_like(logits[idle][:, 4]))
