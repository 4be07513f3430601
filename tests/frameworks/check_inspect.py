"""What `inspect` saves and shows must be PyTorch's on the same weights, and its page must work in a browser."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from browser import check_layout, chromium, opened
from i3d_ports import TorchI3d
from PIL import Image
from playwright.sync_api import Browser, Page, expect
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor

TOLERANCE = 1e-3  # the length of the difference, over that of the tensor
BYTE_TOLERANCE = 0.01  # of a map's largest value, which the page holds in 8 bits
MOST_BYTES = 20_000_000
DATA = Path(os.environ.get("SIGNET_DATA", Path(__file__).parents[3] / "shared/data"))
CLASSES = ["<script>alert(1)</script>", "=1+1", 'a,"b"', "</script><img src=x>", "ñ"]

# The farthest that a sum which the page works out is from the engine's map, in each layer, at each corner of its box.
SUMS = """stages.filter((stage) => stage.sums?.isComplete).flatMap((stage) => [0, 1].map((corner) => {
  const {sums, maps} = stage;
  const at = sums.first.map((first, axis) => first + corner * (sums.count[axis] - 1));
  const pick = at.every((value, axis) => value % maps.step[axis] === 0) ? {at, channel: sums.channels[0]} : sums.peak;
  const shown = Number(workedSum(stage, pick)[1].lastChild.querySelector("b").textContent);
  const [index, place] = [maps.channels.indexOf(pick.channel), pick.at.map((value, axis) => value / maps.step[axis])];
  const stored = isPicture(stage) ? unpack(maps.values[index])[numberOf(place, maps.size)]
                                  : unpack(maps.values[0])[place[0] * maps.channels.length + index];
  return Math.abs(shown - stored) / (largest(stage.range) || 1);
}))"""


def close(what: str, ours: Any, theirs: Any, bound: float = TOLERANCE) -> None:
    ours, theirs = torch.as_tensor(ours).double(), torch.as_tensor(theirs).detach().double()
    error = float((ours - theirs.reshape(ours.shape)).norm() / theirs.norm())
    assert error <= bound, f"{what} is off by {error:.1e}"
    print(f"ok: {what}: {error:.1e}", flush=True)


class Inspector:
    def __init__(self, build: Path, folder: Path, browser: Browser) -> None:
        self.signet = build / "signet"
        self.folder = folder
        self.browser = browser
        self.model = folder / "<b>model.safetensors"
        self.page = folder / "page.html"

    def run(self, *arguments: object) -> None:
        subprocess.run([self.signet, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)

    def write_model(self, name: str, weights: dict[str, Tensor], settings: Any, recipe: Any) -> None:
        entries = {"settings": settings, "classes": CLASSES, "input": recipe}
        metadata = {"signet_format": "1", "architecture": name} | {k: json.dumps(v) for k, v in entries.items()}
        save_file(weights, self.model, metadata)

    def inspect(self, sample: Path, names: Sequence[str] = (), *flags: object) -> dict[str, Tensor]:
        saves = [f"--save={name}={self.folder / f'{i}.npy'}" for i, name in enumerate(names)]
        self.run("inspect", self.model, sample, "--out", self.page, "--device", "cpu", *saves, *flags)
        assert self.page.stat().st_size < MOST_BYTES
        return {name: torch.tensor(np.load(self.folder / f"{i}.npy")) for i, name in enumerate(names)}


def names_for(layers: Sequence[str]) -> list[str]:
    return ["input", *(f"{kind}{layer}" for layer in layers for kind in ("", "grad:", "cam:"))]


def compare_layers(page: Page, saved: Mapping[str, Tensor], score: Tensor, results: Mapping[str, Tensor]) -> None:
    """`results` are channels first."""
    for name, x in results.items():
        (gradient,) = torch.autograd.grad(score, x, retain_graph=True)
        cam = F.relu((x * gradient.mean(tuple(range(2, x.dim())), keepdim=True)).sum(1))
        close(name, saved[name], x.movedim(1, -1))
        close(f"grad:{name}", saved[f"grad:{name}"], gradient.movedim(1, -1))
        close(f"cam:{name}", saved[f"cam:{name}"], cam)
        stage = f"stages.find((stage) => stage.name === {name!r})"
        close("  the page's gradient size", page.evaluate(f"{stage}.gradient"), gradient.square().mean().sqrt())
        t, y, x_step = page.evaluate(f"{stage}.cam.step")
        shown = torch.tensor(page.evaluate(f"[...unpack({stage}.cam.values[0])]"))
        theirs = cam.detach().reshape(-1, *cam.shape[-2:])[::t, ::y, ::x_step].flatten()
        assert (shown - theirs).abs().max() <= BYTE_TOLERANCE * theirs.max(), f"the page's Grad-CAM of {name}"


def visit_everything(page: Page, name: str) -> None:
    check_layout(page, f"inspect-{name}")
    errors = page.evaluate(SUMS)
    assert all(error <= BYTE_TOLERANCE for error in errors), errors
    page.evaluate("stages.forEach((_, i) => showLayer(i))")
    page.get_by_label("Grad-CAM at").select_option(index=0)
    page.get_by_label("Program").select_option(index=1)
    expect(page.locator("#program")).to_contain_text("conv_weight_gradient")
    print(f"ok: the page of {name}, with {len(errors)} sums within {max(errors):.1e} of the engine's", flush=True)


def check_photo_controls(page: Page, conv2: Tensor) -> None:
    assert page.locator("main script, main img[src=x], header b").count() == 0
    for name in CLASSES:
        expect(page.locator(".answers")).to_contain_text(name)
    page.locator(".node", has_text="conv2").first.click()
    page.get_by_label("One colour scale").check()
    page.get_by_role("button", name="Channel 7", exact=True).click()
    page.locator("#map").click(position={"x": 1, "y": 1})
    page.keyboard.press("ArrowRight")
    expect(page.locator("#sum h3")).to_have_text("How it made channel 7, row 0, column 1")
    assert page.locator("#sum .padding").count() == 3 * 3  # the top row of each patch that is shown
    expect(page.locator("#layer")).to_contain_text("It depends on 5 × 7 pixels")  # 8 x 8, less what is padding
    close("a picked value", float(page.locator(".steps b").nth(1).inner_text()), conv2[0, 7, 0, 1], 2e-3)
    page.get_by_role("button", name="Next").click()
    expect(page.locator("#layer h2")).to_contain_text("max pool")
    page.locator("#layers").get_by_role("button", name="logits").click()
    page.locator("#layer .pickable").click(position={"x": 2, "y": 2})
    expect(page.locator("#sum h3")).to_contain_text(CLASSES[0])
    page.locator("#program .node", has_text="activate").first.click()
    expect(page.locator("#instruction")).to_contain_text("conv + add + activate + max_pool")
    assert page.locator("#program .node[aria-pressed=true]").count() == 5


def draw(path: Path, side: int, shift: int = 0) -> None:
    blotches = Image.fromarray(np.random.default_rng(1).integers(0, 256, (9, 9, 3), np.uint8))
    blotches.resize((2 * side, side), Image.Resampling.BICUBIC).crop((shift, 0, shift + side, side)).save(path)


def check_asl_cnn(check: Inspector) -> None:
    shapes = {"conv1": (16, 3, 3, 3), "conv2": (32, 3, 3, 16), "conv3": (64, 3, 3, 32)}
    shapes_of_all = shapes | {"dense": (128, 40000), "logits": (len(CLASSES), 128)}
    weights = {f"{n}.weight": torch.randn(s) / np.sqrt(np.prod(s[1:])) for n, s in shapes_of_all.items()}
    weights |= {f"{name}.bias": torch.randn(shape[0]) / 10 for name, shape in shapes_of_all.items()}
    recipe = {"width": 200, "height": 200, "resize": "stretch-bilinear", "channels": "rgb"}
    check.write_model("asl-cnn", weights, {"head": "logits"}, recipe | {"scale": [1 / 255] * 3, "offset": [0] * 3})
    photo = check.folder / "<script>.png"
    draw(photo, 200)
    saved = check.inspect(photo, [*names_for(list(shapes)), "grad:conv1.weight", "conv2.sum"], "--class", "=1+1")

    first = weights["conv1.weight"].requires_grad_()
    x, sums, results = torch.tensor(np.array(Image.open(photo))).permute(2, 0, 1)[None] / 255, {}, {}
    for name in shapes:
        sums[name] = F.conv2d(x, weights[f"{name}.weight"].movedim(-1, 1), weights[f"{name}.bias"], padding=1)
        results[name] = F.relu(sums[name])
        x = F.max_pool2d(results[name], 2)
    x = F.relu(F.linear(x.movedim(1, -1).flatten(1), weights["dense.weight"], weights["dense.bias"]))
    score = F.linear(x, weights["logits.weight"], weights["logits.bias"])[0, 1]
    (gradient,) = torch.autograd.grad(score, first, retain_graph=True)
    close("conv2.sum", saved["conv2.sum"], sums["conv2"].movedim(1, -1))
    close("grad:conv1.weight", saved["grad:conv1.weight"], gradient)
    with opened(check.browser, check.page) as page:
        close("  the page's size of it", page.evaluate("stages[1].weightGradient"), gradient.square().mean().sqrt())
        assert page.evaluate("stages.at(-2).silent") == int((x == 0).sum())
        compare_layers(page, saved, score, results)
        check_photo_controls(page, sums["conv2"])
        visit_everything(page, "asl-cnn")


def check_i3d(check: Inspector, clip: Path) -> None:
    model, file = TorchI3d(2, 7).eval(), check.folder / "i3d.pt"
    torch.save(model.state_dict(), file)
    check.run("convert", file, "--as", "i3d", "--size", 64, "--out", check.model)
    results: dict[str, Tensor] = dict.fromkeys(("Mixed_4d.b1b", "Mixed_5c"), Tensor())
    norms = [name for name, _ in model.named_modules() if name.endswith(".bn") and name >= "Mixed_4d"]
    saved = check.inspect(clip, [*names_for(list(results)), *norms])
    with torch.no_grad():
        logits = model(saved["input"].movedim(-1, 1)).mean(2)
    # As in check_video_models.py, both sides must take the same turn at each ReLU and pool.
    for name in norms:
        ours = saved[name].movedim(-1, 1)
        model.get_submodule(name).register_forward_hook(lambda _, __, y, ours=ours: ours + (y - y.detach()))
    for name in results:
        model.get_submodule(name).register_forward_hook(lambda _, __, y, name=name: results.update({name: y}))
    score = model(saved["input"].movedim(-1, 1)).mean(2).max()
    with opened(check.browser, check.page) as page:
        close("I3D's best score", page.evaluate("explained.logit"), logits.max())
        compare_layers(page, saved, score, results)
        page.get_by_label("Frame", exact=True).fill("3")
        expect(page.locator("#look")).to_contain_text("Frame 3 of")
        page.get_by_role("button", name="Play").click()
        expect(page.locator("#look")).not_to_contain_text("Frame 3 of")
        page.get_by_role("button", name="Pause").click()
        page.get_by_label("Time", exact=True).fill("0")
        expect(page.locator("#sum h3")).to_contain_text("step 0")
        visit_everything(page, "i3d")


def check_mobilenet_lstm(check: Inspector, clip: Path) -> None:
    """Takes its recipe from the I3D model before it."""
    with safe_open(check.model, "pt") as file:
        recipe = json.loads(file.metadata()["input"])
    recipe["clip"] |= {"frames": 8, "flow": recipe["clip"]["flow"] | {"channels": 3}}
    widths = [4, 8, 16, 16, 32, 32, *[64] * 6, 128, 128]
    filters: dict[str, tuple[int, ...]] = {"conv1": (4, 3, 3, 3)}
    for i in range(1, 14):
        filters |= {f"conv_dw_{i}": (3, 3, widths[i - 1]), f"conv_pw_{i}": (widths[i], 1, 1, widths[i - 1])}
    weights = {"logits.weight": torch.randn(len(CLASSES), 128), "logits.bias": torch.zeros(len(CLASSES))}
    for name, shape in filters.items():
        channels = shape[-1] if "dw" in name else shape[0]
        weights[f"{name}.weight"] = torch.randn(shape) * np.sqrt(2 * channels / np.prod(shape))
        weights |= {f"{name}_bn.{part}": torch.rand(channels) / 5 + 0.9 for part in ("scale", "variance")}
        weights |= {f"{name}_bn.{part}": torch.randn(channels) / 10 for part in ("shift", "mean")}
    for name in ("lstm_1", "lstm_2"):
        weights |= {f"{name}.{part}": torch.randn(512, 128) / 8 for part in ("weight", "recurrent")}
        weights[f"{name}.bias"] = torch.randn(512)
    check.write_model("mobilenet-lstm", weights, {"head": "logits", "width": 1 / 8}, recipe)
    saved = check.inspect(clip, ["lstm_1", "lstm_1.gates", "lstm_1.cells"])
    close("the output gate's work", saved["lstm_1.gates"][..., 384:] * saved["lstm_1.cells"].tanh(), saved["lstm_1"])
    with opened(check.browser, check.page) as page:
        page.locator("#layers").get_by_role("button", name="lstm_1").click()
        expect(page.locator(".gates figure")).to_have_count(5)
        forget = page.evaluate("[...unpack(stages.find(({gates}) => gates).gates[2].values[0])]")
        close("the page's forget gate", forget, saved["lstm_1.gates"][..., 128:256], BYTE_TOLERANCE)
        visit_everything(page, "mobilenet-lstm")


def check_detector(check: Inspector) -> None:
    cfg, photos = DATA / "weights/darknet/yoloface-500k-v2.cfg", sorted(DATA.glob("wider_face/images/val/*.jpg"))
    if not (cfg.exists() and photos):
        print(f"skipped: {cfg} or WIDER FACE is absent")
        return
    check.run("convert", cfg.with_suffix(".weights"), "--as", cfg, "--out", check.model)
    check.inspect(photos[0])
    found = subprocess.check_output([check.signet, "predict", check.model, photos[0], "--device", "cpu", "--json"])
    scores = [box["confidence"] for box in json.loads(found)["boxes"]]
    with opened(check.browser, check.page) as page:
        close("the page's boxes", page.evaluate("boxesOf(data.detector.kept).map(({score}) => score)"), scores)
        visit_everything(page, "detector")
        page.get_by_label("Grid").select_option(label="9 × 11")
        page.locator("#grid .pickable").click(position={"x": 2, "y": 2})
        expect(page.locator("#grid")).to_contain_text("row 0, column 0")


def main() -> None:
    torch.manual_seed(1)
    with tempfile.TemporaryDirectory() as name, chromium() as browser:
        check = Inspector(Path(sys.argv[1]).resolve(), Path(name), browser)
        (clip := Path(name) / "clip").mkdir()
        for frame in range(20):
            draw(clip / f"{frame}.png", 80, frame * frame // 5)
        check_asl_cnn(check)
        check_i3d(check, clip)
        check_mobilenet_lstm(check, clip)
        check_detector(check)


if __name__ == "__main__":
    main()
