"""With the same weights, I3D and the LSTM must give the outputs and gradients of PyTorch's and Keras's."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

os.environ["KERAS_BACKEND"] = "torch"

import keras
import numpy as np
import onnx
import onnxruntime
import torch
import torch.nn.functional as F
from i3d_ports import TorchI3d, keras_base, save_as_keras_2, with_top
from PIL import Image
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

TOLERANCE = 1e-4  # the length of the difference, over that of the tensor
SIDE = 56  # of the converted models, whose frames are then cropped from a short side of 64, or of 60 for Schorr's
LABELS = torch.tensor([3, 1])


def error_of(ours: Any, theirs: Any) -> float:
    ours, theirs = torch.as_tensor(ours).double(), torch.as_tensor(theirs).detach().double()
    return float((ours - theirs).norm() / theirs.norm()) if ours.shape == theirs.shape else np.inf


class Checker:
    def __init__(self, build: Path, folder: Path) -> None:
        self.build = build
        self.folder = folder
        self.model = folder / "model.safetensors"
        self.failed = False

    def report(self, what: str, right: bool) -> None:
        print(f"{'ok' if right else 'WRONG'}: {what}", flush=True)
        self.failed |= not right

    def compare(self, what: str, ours: Any, theirs: Any) -> None:
        error = error_of(ours, theirs)
        self.report(f"{what}: {error:.1e}", error <= TOLERANCE)

    def compare_logits(self, what: str, record: Mapping[str, Tensor], theirs: Any) -> None:
        self.compare(f"{what}, logits", record["logits"], theirs)
        if len(theirs) > 1:
            self.compare(f"{what}, each clip alone", record["alone"], record["logits"])
            self.report(f"{what} tells the clips apart", error_of(*record["logits"]) > 10 * TOLERANCE)

    def compare_gradients(self, what: str, record: Mapping[str, Tensor], theirs: Any) -> None:
        errors = [error_of(record[f"d.{name}"], gradient) for name, gradient in theirs.items()]
        self.report(f"{what}, {len(errors)} gradients: at most {max(errors):.1e}", all(e <= TOLERANCE for e in errors))

    def signet(self, *arguments: object) -> Any:
        command = [self.build / "signet", *map(str, arguments), "--json"]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            raise RuntimeError(result.stderr)
        return json.loads(result.stdout)

    def convert(self, file: Path, port: str = "i3d") -> Any:
        return self.signet("convert", file, "--as", port, "--size", SIDE, "--out", self.model)

    def recipe(self) -> Any:
        with safe_open(self.model, "pt") as file:
            return json.loads(file.metadata()["input"])

    def record(self, network: object, **given: Tensor) -> dict[str, Tensor]:
        paths = [self.folder / "in", self.folder / "out"]
        save_file({name: tensor.detach().float().contiguous() for name, tensor in given.items()}, paths[0])
        subprocess.run([self.build / "record-video-models", str(network), *paths], check=True)
        return load_file(paths[1])

    def compare_prediction(self, what: str, frames: int, side: int, logits_of: Any) -> None:
        """From a folder of frames that need no resizing. `logits_of` takes their centres, as RGB from -1 to 1."""
        clip = np.random.default_rng(2).integers(0, 256, (frames, side, side, 3), np.uint8) // np.uint8([1, 2, 4])
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        for i, frame in enumerate(clip):
            Image.fromarray(frame).save(folder / f"frame{i:04}.png")
        found = self.folder / "probabilities.npy"
        self.signet("predict", self.model, folder, "--device", "cpu", "--probabilities", found)
        edge = (side - SIDE) // 2
        logits = logits_of(torch.tensor(clip[None, :, edge:-edge, edge:-edge]) / 127.5 - 1)
        ours = torch.tensor(np.load(found)).log()
        self.compare(f"{what}, from frames to a prediction", ours - ours.mean(), logits - logits.mean())

    def compare_export(self, what: str, inputs: dict[str, Tensor], theirs: Any) -> None:
        out = self.folder / "model.onnx"
        self.signet("export", self.model, "--out", out)
        onnx.checker.check_model(out, full_check=True)
        session = onnxruntime.InferenceSession(out, providers=["CPUExecutionProvider"])
        feed = {name: channels_first(x).contiguous().numpy() for name, x in inputs.items()}
        self.compare(f"{what}, exported", session.run(["logits"], feed)[0], theirs)


def channels_first(x: Tensor) -> Tensor:
    return x.permute(0, 4, 1, 2, 3)


def clips_of(*shape: int) -> Tensor:
    """Two clips from -1 to 1, of which the second is fainter."""
    return (torch.rand(2, *shape) * 2 - 1) * torch.tensor([1, 0.4]).view(2, 1, 1, 1, 1)


def torch_gradients(model: TorchI3d, x: Tensor, mask: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
    """Under our names and in our layout."""
    x = x.clone().requires_grad_()
    loss = F.cross_entropy(model.train()(channels_first(x), channels_first(mask)).mean(2), LABELS)
    names, tensors = zip(*model.named_parameters(), ("x", x), strict=True)
    gradients = {}
    for name, gradient in zip(names, torch.autograd.grad(loss, tensors), strict=True):
        ours = name.replace(".conv3d", "").replace("bn.weight", "bn.scale").replace("bn.bias", "bn.shift")
        gradients[ours] = gradient.permute(0, 2, 3, 4, 1) if "conv3d.weight" in name else gradient
    gradients["logits.weight"] = gradients["logits.weight"].flatten(1)
    return loss, gradients


def check_pytorch_i3d(check: Checker) -> None:
    model, file = TorchI3d(2, 7).eval(), check.folder / "flow.pt"
    torch.save(model.state_dict(), file, _use_new_zipfile_serialization=False)
    check.convert(file)
    clip = check.recipe()["clip"]
    check.report("pytorch-i3d takes Kinetics's flow", (clip["stream"], clip["frames"]) == ("flow", 64))
    with torch.no_grad():
        x = clips_of(10, 224, 224, 2)[:1]
        check.compare_logits("pytorch-i3d at 224", check.record(check.model, x=x), model(channels_first(x)).mean(2))
        flow = clips_of(64, SIDE, SIDE, 2) * 30
        expected = model(channels_first(flow.clamp(-20, 20) / 20)).mean(2)
        check.compare_export("pytorch-i3d", {"flow_in_pixels": flow}, expected)

    # Odd and even sizes pad differently, and the three steps of the tail have unequal weights.
    x = clips_of(19, 65, 54, 2)
    record = check.record(check.model, x=x, labels=LABELS)
    check.compare_logits("pytorch-i3d", record, model(channels_first(x)).mean(2))
    model, x, mask = model.double(), x.double(), record["mask0"].double()
    check.compare("pytorch-i3d, loss in training", record["loss"], torch_gradients(model, x, mask)[0])

    # Rounding turns a few of a million ReLUs and pools the other way, which moves gradients by 1%, in PyTorch's own
    # float32 too. So each batch norm's result is rounded to ours, and both sides take the same turns.
    moves = []

    def round_to_ours(name: str, y: Tensor) -> Tensor:
        ours = channels_first(record[f"y.{name}"])
        moves.append(error_of(ours, y))
        return y + (ours - y).detach()

    for name, module in model.named_modules():
        if name.endswith(".bn"):
            module.register_forward_hook(lambda _, __, y, name=name: round_to_ours(name, y))
    check.compare_gradients("pytorch-i3d in float64", record, torch_gradients(model, x, mask)[1])
    check.report(
        f"pytorch-i3d, {len(moves)} batch norms in training: at most {max(moves):.1e}", max(moves) <= TOLERANCE
    )


@torch.no_grad()
def check_wlasl(check: Checker) -> None:
    model, file = TorchI3d(3, 100).eval(), check.folder / "nslt_100.pt"
    torch.save(torch.nn.DataParallel(model).state_dict(), file)
    check.convert(file)

    def as_wlasl(rgb: Tensor) -> Any:
        return model(channels_first(rgb.flip(-1))).amax(2)

    check.compare_prediction("WLASL", 64, 64, as_wlasl)
    x = clips_of(64, SIDE, SIDE, 3)
    check.compare_export("WLASL", {"rgb_0_to_255": (x + 1) * 127.5}, as_wlasl(x))
    check.convert(file, "pytorch-i3d")
    check.compare_prediction("the same file as pytorch-i3d", 64, 64, lambda rgb: model(channels_first(rgb)).mean(2))


def check_keras_i3d(check: Checker) -> None:
    file = check.folder / "i3d.h5"
    for channels, values in ((2, 12_682_592), (3, 12_704_544)):
        base = keras_base((40, SIDE, SIDE, channels))
        model = with_top(base, 400, nested=False)
        save_as_keras_2(model, file)
        check.convert(file)
        counts = [tensor.numel() for tensor in load_file(check.model).values()]
        check.report(
            f"Keras, {len(counts)} tensors, {sum(counts):,} values", (len(counts), sum(counts)) == (230, values)
        )
        x = clips_of(40, SIDE, SIDE, channels)
        with torch.no_grad():
            check.compare_logits(f"Keras with {channels} channels", check.record(check.model, x=x), model(x))

    save_as_keras_2(base, file)
    check.report(
        "Keras with no top", check.convert(file)["new"] == ["logits"] and check.recipe()["clip"]["frames"] == 40
    )
    model = with_top(base, 20, nested=True)
    model.save(file)
    check.convert(file)
    with torch.no_grad():
        check.compare_prediction("Schorr's whole model", 40, 60, lambda rgb: model(rgb.flip(-1)))


def check_lstms(check: Checker, network: str) -> None:
    """Schorr's against Keras, and those with true sigmoids against PyTorch."""
    x = (torch.randn(2, 12, 64) * 6).requires_grad_()  # large enough for hard sigmoids to saturate
    record = check.record(network, x=x, labels=LABELS)
    leaves = {"x": x} | {name: record[name].requires_grad_() for name in ("logits.weight", "logits.bias")}
    stack: list[Any] = []
    for layer in ("lstm_1", "lstm_2"):
        names = [f"{layer}.{part}" for part in ("weight", "recurrent", "bias")]
        if network == "lstm":
            lstm: Any = torch.nn.LSTM(64, 64, batch_first=True)
            lstm.load_state_dict(dict(zip(lstm.state_dict(), [*map(record.get, names), torch.zeros(256)], strict=True)))
            leaves |= dict(zip(names, lstm.parameters(), strict=False))
            stack.append(lambda h, lstm=lstm: lstm(h)[0])
        else:
            lstm = keras.layers.LSTM(
                64, recurrent_activation=lambda z: (0.2 * z + 0.5).clamp(0, 1), return_sequences=True
            )
            lstm.build(x.shape)
            lstm.set_weights([record[name].numpy().T for name in names])
            leaves |= {name: weight.value for name, weight in zip(names, lstm.weights, strict=True)}
            stack.append(lstm)

    def logits_of(masks: Mapping[str, Tensor]) -> Tensor:
        h = x
        for i, lstm in enumerate(stack):
            h = lstm(h * masks.get(f"mask{i}", 1))
        return F.linear(h[:, -1], leaves["logits.weight"], leaves["logits.bias"])

    check.compare_logits(network, record, logits_of({}))
    loss = F.cross_entropy(logits_of(record), LABELS)
    check.compare(f"{network}, loss in training", record["loss"], loss)
    gradients = dict(zip(leaves, torch.autograd.grad(loss, list(leaves.values())), strict=True))
    if network != "lstm":
        gradients |= {name: gradient.t() for name, gradient in gradients.items() if name.startswith("lstm")}
    check.compare_gradients(network, record, gradients)


def main() -> int:
    keras.utils.set_random_seed(1)
    with tempfile.TemporaryDirectory() as folder:
        check = Checker(Path(sys.argv[1]).resolve(), Path(folder))
        check_lstms(check, "mobilenet-lstm")
        check_lstms(check, "lstm")
        check_pytorch_i3d(check)
        check_keras_i3d(check)
        check_wlasl(check)
    return int(check.failed)


if __name__ == "__main__":
    sys.exit(main())
