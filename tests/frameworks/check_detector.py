"""Darknet networks against PyTorch: their boxes, their ONNX files, the loss and its gradient, and YOLO-Face's start."""

import csv
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from darknet_torch import Network, detect, loss_of
from PIL import Image
from safetensors.torch import load_file
from torch import Tensor

WIDTH, HEIGHT, PHOTOS = 48, 32, 6
LOSS_WEIGHTS = (2, 1.5, 0.5, 0.25)
YOLO = "num=4 anchors=4,5,8,7,12,18,25,20 classes=3"
# Every section, activation and kind of group.
CFG = f"""
[net] width={WIDTH} height={HEIGHT} channels=3
[convolutional] filters=8 size=3 stride=2 pad=1 batch_normalize=1 activation=mish
[convolutional] filters=8 size=3 groups=8 pad=1 batch_normalize=1 activation=swish
[shortcut] from=-2 activation=leaky
[maxpool] size=2 stride=2
[convolutional] filters=12 size=3 groups=2 pad=1 batch_normalize=1 activation=relu6
[route] layers=-1,3 groups=2 group_id=1
[maxpool] size=2 stride=1
[convolutional] filters=16 size=3 stride=2 pad=1 batch_normalize=1 activation=leaky
[avgpool]
[convolutional] filters=16 activation=logistic
[scale_channels] from=-3
[dropout] probability=0
[convolutional] filters=16 activation=linear
[yolo] mask=2,3 {YOLO} scale_x_y=1.1 iou_thresh=0.3
[route] layers=-4
[upsample]
[route] layers=-1,4
[convolutional] filters=8 size=3 pad=1 activation=relu
[convolutional] filters=16 activation=linear
[yolo] mask=0,1 {YOLO} ignore_thresh=0.3
"""


def run(*command: str | Path | float) -> str:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(done.stderr)
    return done.stdout


def report(what: str, error: float, tolerance: float) -> bool:
    print(f"{'ok' if error <= tolerance else 'WRONG'}: {what}: {error:.1e}")
    return error <= tolerance


def convert(signet: Path, network: Network, cfg: str, stem: Path) -> Path:
    stem.with_suffix(".cfg").write_text("\n".join(cfg.split()))
    network.save(stem.with_suffix(".weights"))
    model = stem.with_suffix(".safetensors")
    run(signet, "convert", stem.with_suffix(".weights"), "--as", stem.with_suffix(".cfg"), "--out", model)
    return model


def save_photo(path: Path, pixels: Tensor) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels.permute(1, 2, 0).byte().numpy()).save(path)


def write_set(folder: Path, photos: Tensor) -> list[Tensor]:
    """The last photo is for validation, and the first has no boxes."""
    truths = []
    for n, pixels in enumerate(photos):
        sizes = 0.05 + 0.5 * torch.rand(3 * n, 2)
        centres = sizes / 2 + (1 - sizes) * torch.rand(3 * n, 2)
        truths.append(torch.cat([torch.randint(3, (3 * n, 1)), centres, sizes], 1).double())
        path = folder / ("val" if n == PHOTOS - 1 else "train") / f"{n}.png"
        save_photo(path, pixels)
        np.savetxt(path.with_suffix(".txt"), truths[-1].numpy())
    return truths


def box_error(program: list[str | Path], model: Path, photo: Path, network: Network, pixels: Tensor) -> float:
    """In pixels, and in hundredths of a score."""
    size = torch.tensor([pixels.shape[2], pixels.shape[1]] * 2)
    with torch.no_grad():
        expected = detect(network(pixels[None] / 255), 0, 0.3)
    found = json.loads(run(program[0], "predict", model, photo, "--threshold", 0.3, "--json", *program[1:]))["boxes"]
    if not found or [int(box["label"]) for box in found] != [label for label, _, _ in expected]:
        return np.inf
    ours = [[b["left"], b["top"], b["left"] + b["width"], b["top"] + b["height"], 100 * b["confidence"]] for b in found]
    theirs = [[*(corners.clamp(0, 1) * size).tolist(), 100 * score] for _, score, corners in expected]
    return float(np.abs(np.array(ours) - np.array(theirs)).max())


def in_darknets_layout(tensors: dict[str, Tensor], name: str) -> Tensor:
    groups = [tensors[key] for key in sorted(tensors) if re.sub(r"_group\d", "", key) == name]
    ours = torch.cat(groups).double()
    return ours if ours.dim() == 1 else ours.permute(0, 3, 1, 2) if ours.dim() == 4 else ours.permute(2, 0, 1)[:, None]


Step = tuple[float, dict[str, Tensor]]  # the loss, and its gradient


def pytorch_step(network: Network, photos: Tensor, truths: list[Tensor], dtype: torch.dtype) -> Step:
    network.dtype = dtype
    heads = network(photos / 255, training=True)
    network.dtype = torch.float64
    losses = [loss_of(head, n, truths[n], LOSS_WEIGHTS) for head in heads for n in range(len(photos))]
    loss = torch.stack(losses).sum() / len(photos)
    names = [name for name in network.weights if not name.endswith((".mean", ".variance"))]
    gradients = torch.autograd.grad(loss, [network.weights[name] for name in names])
    return loss.item(), dict(zip(names, gradients, strict=True))


def our_step(program: list[str | Path], model: Path, data: Path, network: Network) -> Step:
    """One step of plain SGD at a rate of 1 moves each weight by its gradient."""
    with tempfile.TemporaryDirectory() as out:
        plain = "--epochs 1 --rate 1 --optimizer sgd --momentum 0 --schedule constant --flip off"
        plain += " --zoom 0 --shift 0 --brightness 0 --colour 0 --loss-weights " + ",".join(map(str, LOSS_WEIGHTS))
        run(program[0], "train", "darknet", data, "--weights", model, "--out", out, *plain.split(), *program[1:])
        after = load_file(Path(out) / "model.safetensors")
        with (Path(out) / "metrics.csv").open() as file:
            loss = float(next(csv.DictReader(file))["train_loss"])
    return loss, {name: weight - in_darknets_layout(after, name) for name, weight in network.weights.items()}


def gradient_error(step: Step, exact: Step) -> float:
    found, expected = (torch.cat([one[1][name].flatten() for name in exact[1]]) for one in (step, exact))
    return float(((found - expected).norm() / expected.norm()).detach())


def check_every_section(build: Path, folder: Path) -> list[bool]:
    signet = build / "signet"
    photos = torch.randint(256, (PHOTOS, 3, HEIGHT, WIDTH)).double()
    truths = write_set(folder / "set", photos)
    network = Network(CFG)
    expected = pytorch_step(network, photos[:-1], truths, torch.float64)
    # Rounding changes which pixel wins a pool and which side of zero a ReLU is on, so PyTorch's error is the measure.
    in_bf16 = gradient_error(pytorch_step(network, photos[:-1], truths, torch.bfloat16), expected)
    print(f"PyTorch in bf16, gradient: {in_bf16:.1e}")
    model = convert(signet, network, CFG, folder / "all")

    run(signet, "export", model, "--out", folder / "all.onnx")
    exported = onnxruntime.InferenceSession(folder / "all.onnx").run(None, {"rgb_0_to_255": photos.float().numpy()})
    pairs = zip(exported, network(photos / 255), strict=True)
    results = [report("heads in ONNX", max(np.abs(a - b.raw.detach().numpy()).max() for a, b in pairs), 1e-4)]

    runs = [(signet, "cpu", "fp32")] + [(build / "signet-emulated", "cuda", kind) for kind in ("fp32", "bf16")]
    if json.loads(run(signet, "doctor", "--json"))["gpus"]:
        runs += [(signet, "cuda", kind) for kind in ("fp32", "bf16")]
    for path, device, precision in runs:
        program: list[str | Path] = [path, "--device", device, "--precision", precision]
        name, exact = f"{path.name} {device} {precision}", precision == "fp32"
        if exact:  # rounding would change which of two close boxes is kept
            error = box_error(program, model, folder / "set/train/1.png", network, photos[1])
            results.append(report(f"{name}, boxes", error, 1e-3))
        step = our_step(program, model, folder / "set", network)
        results.append(report(f"{name}, loss", abs(step[0] / expected[0] - 1), 1e-5 if exact else 0.01))
        results.append(report(f"{name}, gradient", gradient_error(step, expected), 1e-4 if exact else 1.5 * in_bf16))
    return results


def yolov3_cfg() -> str:
    def unit(filters: int, size: int, stride: int = 1) -> str:
        return (
            f"[convolutional] filters={filters} size={size} stride={stride} pad=1 batch_normalize=1 activation=leaky "
        )

    anchors = "10,13,16,30,33,23,30,61,62,45,59,119,116,90,156,198,373,326"
    cfg = "[net] width=64 height=64 channels=3 " + unit(32, 3)
    for filters, blocks in ((64, 1), (128, 2), (256, 8), (512, 8), (1024, 4)):
        cfg += unit(filters, 3, 2) + blocks * (unit(filters // 2, 1) + unit(filters, 3) + "[shortcut] from=-3 ")
    for filters, mask, skip in ((512, "6,7,8", 0), (256, "3,4,5", 61), (128, "0,1,2", 36)):
        if skip:
            cfg += f"[route] layers=-4 {unit(filters, 1)} [upsample] [route] layers=-1,{skip} "
        cfg += 3 * (unit(filters, 1) + unit(2 * filters, 3)) + "[convolutional] filters=21 activation=linear "
        cfg += f"[yolo] mask={mask} num=9 anchors={anchors} classes=2 "
    return cfg


def check_yolo_face(signet: Path, folder: Path) -> list[bool]:
    """Its added blocks start as the identity, so from YOLOv3's weights it is YOLOv3."""
    network = Network(yolov3_cfg())
    pixels = torch.randint(256, (3, 64, 64)).double()
    save_photo(folder / "photo.png", pixels)
    with torch.no_grad():
        network(pixels[None])
    models = []
    for name, tensors in (("yolov3", None), ("darknet53", 52 * 5)):
        network.save(folder / "in.weights", tensors)
        models.append(folder / f"{name}.safetensors")
        run(signet, "convert", folder / "in.weights", "--as", "yolo-face", "--size", 64, "--out", models[-1])
    whole, backbone = map(load_file, models)
    differing = sum(not torch.equal(tensor, whole[name]) for name, tensor in backbone.items())
    error = box_error([signet, "--device", "cpu"], models[0], folder / "photo.png", network, pixels)
    return [
        report("yolo-face from YOLOv3, boxes", error, 1e-2),
        report("yolo-face from Darknet-53, wrong or missing tensors", differing + abs(len(backbone) - 70 * 5), 0),
    ]


def main() -> int:
    build = Path(sys.argv[1])
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        results = check_every_section(build, Path(folder)) + check_yolo_face(build / "signet", Path(folder))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
