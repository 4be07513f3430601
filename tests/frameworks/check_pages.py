"""Makes each report from drawn data, and works its controls in a browser. Names that look like code must stay text."""

import base64
import csv
import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from browser import check_layout, chromium, opened
from PIL import Image, ImageDraw
from playwright.sync_api import Browser, Locator, Page, expect
from scipy.stats import binomtest

CLASSES = ["<script>", "=1+1", 'a,"b"', "<img src=x onerror=alert(1)>", "<!--", "{{data}}"]
SIGNERS = ["<b>ann", "bob", "cy", "di", "ed"]
PHOTOS = "it's $HOME `here`"
TINY = ["--size", "16", "--device", "cpu"]
TINY_DETECTOR = (
    "[net]\nwidth=48\nheight=32\nchannels=3\n"
    + 3 * "[convolutional]\nbatch_normalize=1\nfilters=16\nsize=3\nstride=2\npad=1\nactivation=leaky\n"
    + "[convolutional]\nfilters=6\nsize=1\nactivation=linear\n[yolo]\nmask=0\nanchors=8,8\nclasses=1\nnum=1\n"
)
SIGNET = Path(sys.argv[1]).resolve() / "signet"


def signet(*words: str | Path, status: int = 0) -> Any:
    done = subprocess.run([SIGNET, *words, "--json"], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout) if done.stdout else done.stderr


def blotches(random: np.random.Generator, size: tuple[int, int]) -> Image.Image:
    return Image.fromarray(random.integers(0, 256, (6, 6, 3), np.uint8)).resize(size, Image.Resampling.BICUBIC)


def draw_photos() -> None:
    """Each class is a picture under so much of another that a model makes mistakes."""
    random = np.random.default_rng(1)
    for name in CLASSES:
        (Path(PHOTOS) / name).mkdir(parents=True)
        pattern = blotches(random, (48, 36))
        for signer in SIGNERS:
            for take in range(6):
                photo = Image.blend(pattern, blotches(random, (48, 36)), 0.65)
                photo.save(Path(PHOTOS) / name / f"{signer}_{take}<script>.png")


def card(page: Page, title: str) -> Locator:
    return page.locator("section", has=page.get_by_role("heading", name=title))


def cells(table: Locator) -> list[list[str]]:
    rows: list[list[str]] = table.locator("tbody tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    )
    return rows


def count_pictures(page: Page) -> int:
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert all(widths), "a picture does not decode"
    return len(widths)


def check_scores(page: Page, scores: Any) -> None:
    """The page agrees with `eval --json`, and its intervals with SciPy's."""
    for title, key in (("Classes", "classes"), ("Signers", "signers")):
        shown = {row[0]: row[1:4] for row in cells(card(page, title))}
        assert len(shown) == len(scores[key])
        for row in scores[key]:
            low, high = binomtest(row["correct"], row["samples"]).proportion_ci(method="wilson")
            assert shown[row["name"]] == [str(row["samples"]), f"{row['accuracy']:.1%}", f"{low:.1%} to {high:.1%}"]
    confusions = {(row[0], row[1], int(row[2])) for row in cells(card(page, "Most common confusions"))}
    assert confusions == {(row["label"], row["taken_for"], row["samples"]) for row in scores["mistakes"]}


def check_run(browser: Browser) -> None:
    data = [PHOTOS, "--signer-pattern", "^([^_]+)_"]
    run = signet("train", "asl-cnn", *data, *TINY, "--epochs", "8", "--out", "first", "--resume")
    scores = signet("eval", run["model_file"], "first/split.csv")
    with open("first/split.csv", newline="") as table:
        assert {row["label"] for row in csv.DictReader(table)} == {name.replace("=1", "'=1") for name in CLASSES}

    with opened(browser, Path(run["report"])) as page:
        check_layout(page, "run")
        expect(page.locator("header")).to_contain_text("finished after epoch 8")
        check_scores(page, scores)
        assert count_pictures(page) == min(24, sum(row["samples"] for row in scores["mistakes"])) > 0

        card(page, "Classes").get_by_role("button", name="Accuracy").click()
        accuracies = [float(row[2][:-1]) for row in cells(card(page, "Classes"))]
        assert accuracies == sorted(accuracies)
        loss = card(page, "Loss")
        before = loss.locator("polyline").first.get_attribute("points")
        loss.get_by_label("Logarithmic").check()
        assert loss.locator("polyline").first.get_attribute("points") != before
        loss.locator("svg").hover(position={"x": 540, "y": 100})
        expect(page.locator("#tip")).to_contain_text(f"Validation: {run['val_loss']:.3g}")
        page.get_by_role("button", name="Select").click()
        command = page.evaluate("getSelection().toString()")

    again = json.loads(subprocess.run(["bash", "-c", command], cwd="/", capture_output=True, check=True).stdout)
    assert Path(again["model_file"]).read_bytes() == Path(run["model_file"]).read_bytes()


def check_evaluation(browser: Browser) -> None:
    shutil.copytree(PHOTOS, odd := os.fsdecode(b"odd\xff\n"))
    words = ["eval", "first/model.safetensors", odd, "--signer-pattern", "^([^_]+)_", "--report", "eval.html"]
    scores = signet(*words, "--no-pictures")
    assert "data:image" not in Path("eval.html").read_text()
    with opened(browser, Path("eval.html")) as page:
        check_layout(page, "eval")
        check_scores(page, scores)
        matrix = card(page, "Confusion matrix")
        expect(matrix.locator(".cell").first).to_have_text(str(scores["confusion"]["counts"][0][0]))
        matrix.get_by_label("As shares").check()
        expect(matrix.locator(".cell").first).to_have_text(f"{100 * scores['classes'][0]['accuracy']:.0f}")
        command = page.inner_text("#command")
    assert json.loads(subprocess.run(["bash", "-c", command], capture_output=True, check=True).stdout) == scores
    assert "must end in .html" in signet(*words[:-1], "first/model.safetensors", status=2)


def check_many_classes(browser: Browser) -> None:
    random = np.random.default_rng(2)
    for number in range(2000):
        Path(f"many/sign {number}").mkdir(parents=True)
        pattern = blotches(random, (8, 8))
        for take in range(2):
            Image.blend(pattern, blotches(random, (8, 8)), 0.2).save(f"many/sign {number}/{take}.png")
    run = signet("train", "asl-cnn", "many", "--size", "8", "--epochs", "1", "--batch", "200", "--no-pictures")
    assert Path(run["report"]).stat().st_size < 500_000 and "data:image" not in Path(run["report"]).read_text()
    with opened(browser, Path(run["report"])) as page:
        matrix = card(page, "Confusion matrix")
        matrix.get_by_label("Show").select_option(label="all classes")
        expect(matrix.locator("rect")).to_have_count(1 + 2000)
        matrix.get_by_label("Show").select_option(label="around sign 1234")
        expect(matrix.locator("svg")).to_contain_text("sign 1234")
        page.get_by_label("Find a Class").fill("SIGN 199")
        assert len(cells(card(page, "Classes"))) == 11
        matrix.get_by_label("Show").select_option(label="all classes")
        check_layout(page, "many-classes")


def check_overlay(browser: Browser) -> None:
    signet("train", "asl-cnn", PHOTOS, *TINY, "--epochs", "5", "--batch", "8", "--out", "<script>")
    runs = signet("overlay", "first", "<script>", "--out", "overlay.html")["runs"]
    with opened(browser, Path("overlay.html")) as page:
        assert [row[:3] for row in cells(card(page, "Results"))] == [
            [run["run_folder"], str(run["epochs"]), f"{run['val_accuracy']:.2%}"] for run in runs
        ]
        assert ["batch", "32", "8"] in cells(card(page, "Settings that differ"))
        page.get_by_label("With training").check()
        expect(page.locator("polyline")).to_have_count(8)
        check_layout(page, "overlay")
        for control in ("By time", "Logarithmic loss", "<script>"):
            page.get_by_label(control).click()
        expect(page.locator("polyline")).to_have_count(4)
        expect(card(page, "Validation loss")).to_contain_text("Seconds")
    assert "is not the folder of a run" in signet("overlay", PHOTOS, "--out", "overlay.html", status=1)


def check_data(browser: Browser) -> None:
    shutil.copytree(PHOTOS, "flawed/train", ignore=shutil.ignore_patterns("ed_*"))
    shutil.copytree(PHOTOS, "flawed/val", ignore=shutil.ignore_patterns("*ann_*", "bob_*", "cy_*", "di_*"))
    Image.open("flawed/train/=1+1/bob_0<script>.png").resize((96, 72)).save("flawed/val/=1+1/bob_again.jpg")
    Path("flawed/train/<script>/cy_<script>.jpg").write_text("no photo")
    found = signet("data", "check", "flawed", "--signer-pattern", "^([^_]+)_", "--report", "check.html", status=1)
    kinds = ["unreadable", "signer_across_split", "near_duplicate_across_split"]
    assert [problem["kind"] for problem in found["problems"]] == kinds
    with opened(browser, Path("check.html")) as page:
        check_layout(page, "check")
        assert count_pictures(page) == 2
        expect(card(page, "Unreadable files")).to_contain_text("<script>/cy_<script>.jpg")
        assert ["=1+1", "24", "7", "31", ""] in cells(card(page, "Classes"))
        page.get_by_text("As a list").click()
        expect(page.get_by_text("bob_again.jpg (val) looks like")).to_be_visible()


def pixels_of(picture: Locator) -> Any:
    url = picture.get_attribute("src") or ""
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))), int)


def check_photo_preview(browser: Browser) -> None:
    """VGG16 takes BGR less a mean, which the page must undo. Each draw is the photo or its mirror image."""
    still = [word for flag in ("rotation", "zoom", "shift", "brightness", "colour") for word in (f"--{flag}", "0")]
    signet("data", "preview", PHOTOS, "--model", "vgg16", "--size", "32", "--flip", "on", *still, "--out", "p.html")
    with opened(browser, Path("p.html")) as page:
        check_layout(page, "preview")
        mirrored = []
        for sample in page.locator("section:has(.views)").all():
            plain, *draws = (pixels_of(picture) for picture in sample.locator(".reel img").all())
            photo = Image.open(sample.locator("p span").inner_text()).resize((32, 32), Image.Resampling.BILINEAR)
            assert np.abs(plain - np.asarray(photo)).max() <= 1
            assert all((draw == plain).all() or (draw == plain[:, ::-1]).all() for draw in draws)
            mirrored += [(draw != plain).any() for draw in draws]
        assert len(mirrored) == 16 * 3 and 12 < sum(mirrored) < 36


def check_clips(browser: Browser) -> None:
    """Folders of frames, in which a picture slides to the left or to the right."""
    random = np.random.default_rng(3)
    for name, step in (("left", -2), ("right", 2)):
        for take in range(5):
            Path(f"clips/{name}/{take}").mkdir(parents=True)
            scene = np.asarray(blotches(random, (64, 64)))
            for frame in range(17):
                Image.fromarray(np.roll(scene, step * frame, axis=1)).save(f"clips/{name}/{take}/{frame}.png")
    found = signet("data", "check", "clips", "--model", "i3d")
    assert found["problems"] == [] and [(row["name"], row["count"]) for row in found["rates"]] == [("25", 10)]

    words = ["--model", "i3d", "--stream", "flow", "--frames", "4", "--size", "64", "--cache-size", "0"]
    signet("data", "preview", "clips", *words, "--count", "2", "--out", "flow.html")
    with opened(browser, Path("flow.html")) as page:
        left, right = (pixels_of(row.locator(".reel img").first) for row in page.locator(".views").all())
        assert np.median(right[..., 0] - right[..., 2]) > 20 > -20 > np.median(left[..., 0] - left[..., 2])
        page.get_by_label("Frame").fill("3")
        window, reel = (page.locator(part).first.bounding_box() for part in (".reel", ".reel img"))
        assert window and reel and abs(window["y"] - reel["y"] - 2 * window["height"]) < 1
        check_layout(page, "preview-flow")
        page.get_by_label("Play").check()
        expect(page.get_by_text("3 of 4")).to_be_hidden()


def check_detector(browser: Browser) -> None:
    """Each photo has one white square, on which its box must lie however the photo is moved."""
    random = np.random.default_rng(4)
    Path("boxes").mkdir()
    Path("boxes/classes.txt").write_text("<script>")
    for number in range(40):
        photo = blotches(random, (96, 64)).point(lambda level: level // 3)
        x, y = (int(at) for at in random.integers((24, 16), (56, 32)))
        ImageDraw.Draw(photo).rectangle((x, y, x + 15, y + 15), "white")
        photo.save(f"boxes/{number}.png")
        Path(f"boxes/{number}.txt").write_text(f"0 {(x + 8) / 96} {(y + 8) / 64} {16 / 96} {16 / 64}")
    assert [(row["name"], row["count"]) for row in signet("data", "check", "boxes")["classes"]] == [("<script>", 40)]

    lit_alike = ["--brightness", "0", "--colour", "0"]
    signet(
        "data",
        "preview",
        "boxes",
        "--size",
        "96",
        "--letterbox",
        "on",
        *lit_alike,
        "--rotation",
        "0",
        "--out",
        "boxes.html",
    )
    with opened(browser, Path("boxes.html")) as page:
        check_layout(page, "preview-boxes")
        for view in page.locator(".reel").all()[:16]:
            rows, columns = np.nonzero(pixels_of(view.locator("img")).min(axis=2) > 150)
            box = view.locator(".box").evaluate("b => ['left', 'top', 'width', 'height'].map(side => b.style[side])")
            shown = [0.96 * float(side.removesuffix("%")) for side in box]
            assert np.allclose(shown, [columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1], atol=1.5)
        page.get_by_label("Boxes").uncheck()
        expect(page.locator(".box").first).to_be_hidden()

    Path("tiny.cfg").write_text(TINY_DETECTOR)
    run = signet("train", "tiny.cfg", "boxes", "--epochs", "40", "--batch", "8", "--rate", "0.01", "--out", "detector")
    scores = signet("eval", run["model_file"], "detector/split.csv", "--report", "detector.html")
    for report, name in ((run["report"], "detector-run"), ("detector.html", "detector-eval")):
        with opened(browser, Path(report)) as page:
            check_layout(page, name)
            assert cells(card(page, "Classes"))[0][:3] == ["<script>", "8", f"{scores['ap50']:.1%}"]
            card(page, "Precision against recall").locator("svg").hover()
            expect(page.locator("#tip")).to_contain_text("<script>")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        os.chdir(folder)
        draw_photos()
        reports = [check_run, check_evaluation, check_many_classes, check_overlay]
        for check in [*reports, check_data, check_photo_preview, check_clips, check_detector]:
            check(browser)
            print(f"ok: {check.__name__.removeprefix('check_').replace('_', ' ')}")


if __name__ == "__main__":
    main()
