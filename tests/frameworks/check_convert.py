"""Files that PyTorch, torchvision, timm and Keras write must convert, and then give those libraries' outputs."""

import argparse
import json
import logging
import os
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

os.environ["KERAS_BACKEND"] = "torch"

import h5py
import keras
import numpy as np
import timm
import torch
import torchvision
from huggingface_hub import hf_hub_download
from keras import layers
from PIL import Image
from safetensors.torch import load_file

TOLERANCE = 1e-4  # of each class's log-probability, which is stricter than of its probability
DATA = Path(os.environ.get("SIGNET_DATA", Path(__file__).parents[3] / "shared/data"))


class Checker:
    def __init__(self, build: Path, folder: Path) -> None:
        self.build = build
        self.folder = folder
        self.out = folder / "out.safetensors"
        self.failed = False

    def report(self, what: str, right: bool, *detail: str) -> None:
        print(f"{'ok' if right else 'WRONG'}: {what}", *detail, sep=", ", flush=True)
        self.failed |= not right

    def signet(self, *arguments: object) -> subprocess.CompletedProcess[str]:
        command = [self.build / "signet", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    def convert(self, file: Path, *flags: object) -> Any:
        result = self.signet("convert", file, "--out", self.out, "--json", *flags)
        if result.returncode != 0:
            raise RuntimeError(result.stderr)
        return json.loads(result.stdout)

    def refuses(self, what: str, file: Path, words: str, *flags: object) -> None:
        result = self.signet("convert", file, "--out", self.out, *flags)
        self.report(f"refuses {what}", result.returncode == 1 and words in result.stderr)

    def save_photos(self, photos: Sequence[Image.Image]) -> list[Path]:
        files = [self.folder / f"{i}.png" for i in range(len(photos))]
        for photo, file in zip(photos, files, strict=True):
            photo.save(file)
        return files

    def compare(self, what: str, photos: Sequence[Image.Image], expected: Any) -> None:
        """The last converted model against the log-probabilities that its origin gives."""
        found = self.folder / "probabilities.npy"
        files = self.save_photos(photos)
        self.signet("predict", self.out, *files, "--precision", "fp32", "--probabilities", found).check_returncode()
        expected = np.asarray(expected)
        likely = expected > -30  # where float32 still holds the probability well
        error = np.abs(np.log(np.load(found)[likely]) - expected[likely]).max()
        moved = np.abs(expected[0] - expected[1]).max()  # or the photos would not matter, and nothing be tested
        self.report(what, error <= TOLERANCE and moved > 100 * TOLERANCE, f"{error:.1e}")


def photos_of(count: int, size: tuple[int, int]) -> list[Image.Image]:
    """Already at the size that a recipe resizes to, so that both sides see the same bytes."""
    files = sorted(DATA.glob("wider_face/images/val/*.jpg"))[:count]
    if files:
        return [Image.open(file).convert("RGB").resize(size) for file in files]
    blocks = np.random.default_rng(1).integers(0, 256, (count, 5, 5, 3), dtype=np.uint8)
    return [Image.fromarray(block).resize(size) for block in blocks]


def download(name: str) -> Path | None:
    try:
        return Path(hf_hub_download(name, "model.safetensors"))
    except Exception as error:  # noqa: BLE001
        print(f"skipped: {name} cannot be downloaded: {type(error).__name__}")
        return None


# ---- PyTorch and timm


def torch_outputs(model: Any, transform: Any, photos: Sequence[Image.Image]) -> Any:
    with torch.no_grad():
        return model.eval()(torch.stack([transform(photo) for photo in photos])).log_softmax(1).numpy()


def same_tensors(check: Checker, what: str, file: Path, expected: dict[str, torch.Tensor]) -> None:
    count = check.convert(file)["tensors"]
    found = load_file(check.out)
    right = count == len(expected) and found.keys() == expected.keys()
    right = right and all(found[name].dtype == t.dtype and torch.equal(found[name], t) for name, t in expected.items())
    check.report(what, right, f"{count} tensors")


def check_torch_files(check: Checker) -> None:
    base = torch.randn(6, 5, 4)
    state = {"whole": base, "permuted": base.permute(2, 0, 1), "sliced": base[1:5:2, 2:, 1], "scalar": torch.tensor(7)}
    state |= {"expanded": base[0, 0].expand(3, 4), "empty": torch.zeros(0, 3), "parameter": torch.nn.Parameter(base[2])}
    state |= {str(t): (base * 9).to(t) for t in (torch.half, torch.bfloat16, torch.double, torch.int8, torch.bool)}
    optimizer = torch.optim.Adam([state["parameter"]])
    state["parameter"].sum().backward()
    optimizer.step()
    checkpoint = {"epoch": 3, "loss": torch.tensor(0.5), "model": state, "optimizer": optimizer.state_dict()}
    checkpoint |= {"best": np.float64(0.9), "args": argparse.Namespace(rate=1), "type": torch.float16}
    file = check.folder / "file.pt"
    for form, protocol in (("zip", 2), ("zip", 4), ("stream", 2), ("stream", 4)):
        options: Any = {"_use_new_zipfile_serialization": form == "zip", "pickle_protocol": protocol}
        for what, saved in (("tensors", state), ("a checkpoint", checkpoint)):
            torch.save(saved, file, **options)
            same_tensors(check, f"{what} in a {form} of protocol {protocol}", file, state)
        torch.save({"model": state, "where": Path()}, file, **options)
        check.refuses(f"a name off the allow-list in a {form}", file, "pathlib")
        torch.save({"negated": torch.complex(base, base).conj().imag}, file, **options)
        check.refuses(f"the negative bit in a {form}", file, "negative bit")

    for name in ("version-slim-320.pth", "yunet_s.pth"):
        if (real := DATA / "weights/torch" / name).exists():
            check.convert(real)  # PyTorch reads a stream only unrestricted, so the allow-list goes over it first
            loaded = torch.load(real, map_location="cpu", weights_only=zipfile.is_zipfile(real))
            same_tensors(check, name, real, loaded.get("state_dict", loaded))
        else:
            print(f"skipped: {real} is absent")


def check_torchvision_vgg16(check: Checker) -> None:
    model = torchvision.models.vgg16()
    for name, parameter in model.named_parameters():
        if name.endswith("bias"):
            torch.nn.init.normal_(parameter, std=0.02)
    torch.nn.init.normal_(model.classifier[6].weight, std=0.1)
    file = check.folder / "file.pth"
    torch.save(model.state_dict(), file, _use_new_zipfile_serialization=False)
    check.convert(file, "--as", "vgg16")
    photos = photos_of(2, (343, 256))
    transform = torchvision.models.VGG16_Weights.IMAGENET1K_V1.transforms()
    check.compare("torchvision's VGG16, random weights", photos, torch_outputs(model, transform, photos))


def timm_model(name: str, file: Path) -> tuple[Any, Any]:
    model = timm.create_model(name, pretrained=True, pretrained_cfg_overlay={"file": str(file)})
    return model, timm.data.create_transform(**timm.data.resolve_model_data_config(model))


def check_timm_vgg16(check: Checker) -> None:
    if file := download("timm/vgg16.tv_in1k"):
        check.convert(file, "--as", "vgg16")
        photos = photos_of(2, (256, 301))
        check.compare("timm/vgg16.tv_in1k", photos, torch_outputs(*timm_model("vgg16.tv_in1k", file), photos))


def check_resnet18_example(check: Checker) -> None:
    if file := download("timm/resnet18.a1_in1k"):
        photos = photos_of(8, (313, 235))
        expected = np.exp(torch_outputs(*timm_model("resnet18.a1_in1k", file), photos))
        lines = subprocess.check_output([check.build / "example-resnet18", file, *check.save_photos(photos)], text=True)
        found = np.array([[pair.split() for pair in line.split("\t")[1:]] for line in lines.splitlines()], float)
        best = np.argsort(-expected)[:, :5]
        error = np.abs(found[..., 1] - np.take_along_axis(expected, best, 1)).max()
        check.report("the ResNet-18 example", error <= TOLERANCE and (found[..., 0] == best).all(), f"{error:.1e}")


# ---- Keras


def randomize(model: Any) -> Any:
    """Keras's own start leaves every bias and batch norm alike, and lets the signal die away."""
    random = np.random.default_rng(1)
    for weight in model.weights:
        shape = tuple(weight.shape)
        if len(shape) > 1:
            fan_in = np.prod(shape[:2] if "dw" in weight.path or "depthwise" in weight.path else shape[:-1])
            weight.assign(random.standard_normal(shape, np.float32) * np.float32(np.sqrt(1.8 / fan_in)))
        elif weight.name in ("gamma", "moving_variance"):
            weight.assign(random.uniform(0.8, 1.2, shape))
        else:
            weight.assign(random.normal(0, 0.1, shape))
    return model


def keras_outputs(model: Any, batch: Any) -> Any:
    probabilities = model.predict(np.asarray(batch, np.float32), verbose=0).astype(np.float64)
    if probabilities.shape[1] == 1:
        probabilities = np.hstack([1 - probabilities, probabilities])
    return np.log(np.maximum(probabilities, 1e-30))


def pixels(photos: Sequence[Image.Image], mode: str = "RGB") -> Any:
    return np.array([np.atleast_3d(photo.convert(mode)) for photo in photos], np.float32)


def saved(check: Checker, model: Any, name: str) -> Path:
    file = check.folder / name
    (model.save_weights if name.endswith(".weights.h5") else model.save)(file)
    return file


def check_keras_vgg16(check: Checker) -> None:
    applications = keras.applications
    model = randomize(applications.VGG16(weights=None, input_shape=(64, 64, 3), classes=10))
    head = model.get_layer("predictions").kernel
    head.assign(head / 50)  # its input is in bytes
    photos = photos_of(2, (64, 64))
    check.convert(saved(check, model, "file.h5"), "--as", "vgg16")
    check.compare("Keras's VGG16", photos, keras_outputs(model, applications.vgg16.preprocess_input(pixels(photos))))

    file = saved(check, applications.VGG16(weights=None, include_top=False), "file.weights.h5")
    check.report(
        "Keras's VGG16 with no top", check.convert(file, "--as", "vgg16")["new"] == ["fc1", "fc2", "predictions"]
    )
    file = saved(check, applications.VGG19(weights=None, include_top=False), "file.h5")
    check.refuses("VGG19 as VGG16", file, "block3_conv4", "--as", "vgg16")


def check_keras_mobilenet(check: Checker) -> None:
    for width, size, name in ((1.0, 224, "file.h5"), (0.35, 97, "file.keras"), (0.5, 128, "file.weights.h5")):
        model = randomize(keras.applications.MobileNet((size, size, 3), alpha=width, weights=None))
        photos = photos_of(2, (size, size))
        expected = keras_outputs(model, keras.applications.mobilenet.preprocess_input(pixels(photos)))
        flags = ("--size", size) if name.endswith(".weights.h5") else ()  # the others state their size
        check.convert(saved(check, model, name), "--as", "mobilenet", *flags)
        check.compare(f"Keras's MobileNet {width} from {name}", photos, expected)

    with h5py.File(check.folder / name, "r+") as file:  # as Keras wrote it before it saved the layers' names
        for group in file["layers"].values():
            del group["vars"].attrs["name"]
    check.convert(check.folder / name, "--as", "mobilenet", "--size", size)
    check.compare("the same without names", photos, expected)

    with h5py.File(check.folder / name, "r+") as file:  # as Keras 2 names its groups on Windows
        for group in list(file["layers"]):
            file.move(f"layers/{group}", f"layers\\{group}")
    check.convert(check.folder / name, "--as", "mobilenet", "--size", size)
    check.compare("the same with backslashes", photos, expected)

    scaled = keras.Sequential([keras.Input((size, size, 3)), layers.Rescaling(1 / 32, -4), model])
    check.convert(saved(check, scaled, "file.keras"), "--as", "mobilenet")
    check.compare("the same after a Rescaling layer", photos, keras_outputs(scaled, pixels(photos)))

    features = model.get_layer("conv_pw_13_relu").output
    logits = layers.Conv2D(3, 1, name="conv_preds")(layers.GlobalMaxPooling2D(keepdims=True)(features))
    other = saved(check, keras.Model(model.input, layers.Flatten()(logits)), "file.keras")
    check.refuses("MobileNet with another pool", other, "GlobalMaxPooling2D", "--as", "mobilenet")


def check_keras_sequential(check: Checker) -> None:
    most_kinds = [
        keras.Input((37, 45, 3)),
        keras.Sequential([layers.RandomFlip()]),
        layers.Rescaling(1 / 127.5, -1),
        layers.Conv2D(6, (3, 5), strides=2, padding="same", activation="swish"),
        layers.BatchNormalization(scale=False, epsilon=0.01),
        layers.LeakyReLU(),
        layers.ZeroPadding2D(((0, 1), (2, 1))),
        keras.Sequential([layers.DepthwiseConv2D(3, activation="tanh"), layers.BatchNormalization(center=False)]),
        layers.AveragePooling2D(3, 2, "same"),
        keras.Sequential([layers.Conv2D(5, 2, dilation_rate=2, use_bias=False)]),
        layers.ReLU(1.5, 0.1),
        layers.MaxPooling2D((2, 3), padding="same"),
        layers.Flatten(),
        layers.Dense(9, activation="sigmoid"),
        layers.Dropout(0.3),
        layers.Dense(4, use_bias=False),
        layers.Softmax(),
    ]
    binary = [keras.Input((37, 45, 1)), layers.Conv2D(8, 3), layers.BatchNormalization()]
    binary += [layers.GlobalMaxPooling2D(), layers.Dense(1, "sigmoid")]
    photos = photos_of(2, (45, 37))
    for what, chain, batch, flags in (
        ("most kinds of layer", most_kinds, pixels(photos), ()),
        ("one sigmoid on grey photos", binary, pixels(photos, "L") / 127.5 - 1, ("--input-range", "-1,1")),
    ):
        model = randomize(keras.Sequential(chain))
        for weight in model.weights:  # an .h5 file then lists these after their layers' other tensors
            if weight.name in ("kernel", "gamma"):
                weight.trainable = False
        for name in ("file.h5", "file.keras"):
            check.convert(saved(check, model, name), *flags)
            check.compare(f"a Sequential model with {what} from {name}", photos, keras_outputs(model, batch))

    result = check.signet("export", check.out, "--out", check.folder / "other.safetensors")
    check.report("export writes only .onnx files", result.returncode != 0 and "must end in .onnx" in result.stderr)

    model = keras.Sequential([keras.Input((8, 8, 3)), layers.Conv2D(2, 3, activation="gelu")])
    check.report(
        "a layer that we lack gives plain tensors", check.convert(saved(check, model, "file.h5"))["model"] is None
    )

    if not (real := DATA / "weights/keras/asl_model.h5").exists():
        return print(f"skipped: {real} is absent")
    photos = [Image.open(file).resize((28, 28)) for file in sorted(DATA.glob("asl_archive1/*/*.jpg"))[::8]]
    check.convert(real)
    model = keras.saving.load_model(real, compile=False)
    return check.compare(real.name, photos, keras_outputs(model, pixels(photos, "L") / 255))


def check_hdf5_stays_in_its_file(check: Checker) -> None:
    other, raw, path = (check.folder / name for name in ("other.h5", "other.bin", "file.h5"))
    with h5py.File(other, "w") as file:
        file["data"] = np.ones(4, np.float32)
    raw.write_bytes(bytes(16))
    elsewhere = h5py.VirtualLayout((4,), "f4")
    elsewhere[:] = h5py.VirtualSource(other, "data", (4,))
    name = "layers/dense/vars/0"
    for what, words, make in (
        ("an external link", "link", lambda file: file.__setitem__(name, h5py.ExternalLink(other, "data"))),
        ("external storage", "another file", lambda file: file.create_dataset(name, 4, "f4", external=str(raw))),
        ("a virtual dataset", "another file", lambda file: file.create_virtual_dataset(name, elsewhere)),
        ("a plugin", name, lambda file: file.create_dataset(name, data=np.ones(999, "f4"), compression="lzf")),
        ("a terabyte of nothing", "claims", lambda file: file.create_dataset(name, 1 << 38, "f4", chunks=True)),
    ):
        with h5py.File(path, "w") as file:
            make(file)
        check.refuses(what, path, words)


def main() -> int:
    torch.manual_seed(1)
    logging.disable(logging.WARNING)  # Keras advises against each .h5 file that it writes
    with tempfile.TemporaryDirectory() as folder:
        check = Checker(Path(sys.argv[1]), Path(folder))
        for step in (
            check_torch_files,
            check_hdf5_stays_in_its_file,
            check_keras_sequential,
            check_keras_mobilenet,
            check_keras_vgg16,
            check_torchvision_vgg16,
            check_timm_vgg16,
            check_resnet18_example,
        ):
            step(check)
    return int(check.failed)


if __name__ == "__main__":
    sys.exit(main())
