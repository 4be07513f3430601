"""`live` must command a robot by a stranger's hand, and stay still otherwise. Videos are composed of real photos.

check_live.py BUILD_DIR [SIGNER [MODEL_FILE]] tests on another signer of archive 0, or with a model that never saw them.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from browser import check_layout, chromium, opened
from numpy.typing import NDArray
from playwright.sync_api import expect

Image = NDArray[Any]  # BGR
Event = dict[str, Any]

ROOT = Path(__file__).resolve().parents[2]
DATA = Path(os.environ.get("SIGNET_DATA", ROOT.parent / "shared" / "data"))
ACTIONS = ROOT / "examples" / "robot.toml"
WEIGHTS = DATA / "weights" / "keras" / "mobilenet_2_5_224_tf_no_top.h5"
LETTERS = "abcdefghijklm"
SIDE, RATE, NOISE, JITTER = 224, 10, 3, 2  # pixels, frames a second, levels of 255, pixels
HOLDS = 130
random = np.random.default_rng(1)


def hands(letter: str, signer: str) -> list[Path]:
    return sorted((DATA / "asl_archive0" / letter).glob(f"hand{signer}_*"))


def spread(paths: list[Path], most: int) -> list[Path]:
    return [paths[i * len(paths) // most] for i in range(most)] if len(paths) > most else paths


def fitted(image: Image) -> Image:
    return cv2.resize(image, (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def load(path: Path) -> Image:
    return np.asarray(cv2.imread(str(path)))


def noisy(image: Image) -> Image:
    noise = np.empty(image.shape, np.int16)
    cv2.randn(noise, np.zeros(3), np.full(3, float(NOISE)))
    return cv2.add(image, noise, dtype=cv2.CV_8U)


def held(image: Image, seconds: float, jitter: float = JITTER, rate: int = RATE) -> Iterator[Image]:
    image = fitted(image)
    for _ in range(round(seconds * rate)):
        move = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), random.uniform(-jitter, jitter), 1)
        move[:, 2] += random.uniform(-jitter, jitter, 2)
        yield noisy(cv2.warpAffine(image, move, (SIDE, SIDE), borderMode=cv2.BORDER_REPLICATE))


def before(room: Image, hand: Image | None = None) -> Image:
    """The room by a light of its own, with a hand that was cut out on black."""
    scene = room.astype(np.float32)
    if hand is not None:
        side = int(random.integers(140, 170))
        hand = cv2.resize(hand, (side, side), interpolation=cv2.INTER_AREA)
        cover = cv2.GaussianBlur((hand.max(axis=2) > 25).astype(np.float32), (3, 3), 0)[..., None]
        left = int(random.integers(20, SIDE - side - 19))
        behind = scene[-side:, left : left + side]
        behind += cover * (hand - behind)
    return np.clip(scene * random.uniform(0.8, 1.15), 0, 255).astype(np.uint8)


def write_video(path: Path, frames: Iterable[Image], rate: int = RATE, quality: int = 18) -> Path:
    source = f"-f rawvideo -pix_fmt bgr24 -s {SIDE}x{SIDE} -r {rate} -i -"
    codec = f"-c:v libx264 -preset ultrafast -crf {quality} -pix_fmt yuv420p -threads 1"
    with subprocess.Popen(["ffmpeg", *f"-v error {source} {codec}".split(), path], stdin=subprocess.PIPE) as ffmpeg:
        assert ffmpeg.stdin
        for frame in frames:
            ffmpeg.stdin.write(frame.tobytes())
    assert ffmpeg.returncode == 0
    return path


def crop_of(photo: Image) -> Image:
    side = int(min(photo.shape[:2]) * random.uniform(0.25, 0.9))
    top, left = (random.integers(length - side) for length in photo.shape[:2])
    return photo[top : top + side, left : left + side]


def still_scenes() -> list[Image]:
    """People, parts of rooms, and faces. None of them had a part in choosing the rejection score."""
    photos = [load(path) for path in sorted((DATA / "wider_face" / "images" / "val").iterdir())]
    faces = [load(path) for path in sorted((DATA / "fer2013" / "val").glob("*/*"))[::3]]
    return [fitted(scene) for scene in photos + [crop_of(photo) for photo in photos * 8] + faces]


def ten_minutes(scenes: list[Image], rate: int) -> Iterator[Image]:
    """Signers of whole words, and then still scenes, each for longer than a hold."""
    count = 0
    for path in sorted(DATA.glob("sign_clips/*.mp4")) + sorted(DATA.glob("isl_emergency/*/*_s1[7-9]_*")):
        capture = cv2.VideoCapture(str(path))
        step = max(1, round(capture.get(cv2.CAP_PROP_FPS) / rate))
        while (frame := capture.read()[1]) is not None:
            if capture.get(cv2.CAP_PROP_POS_FRAMES) % step == 0:
                count += 1
                yield noisy(fitted(frame))
    for scene in scenes:
        yield from held(scene, np.ceil((600 * rate - count) / len(scenes)) / rate, rate=rate)


class Rig:
    def __init__(self, signet: Path, folder: Path, signer: str, model: Path | None) -> None:
        self.signet, self.folder, self.signer = signet, folder, signer
        self.model = model or self.train(LETTERS + "t", "a-m")
        self.scenes = still_scenes()

    def run(self, *arguments: str | Path) -> str:
        return subprocess.run([self.signet, *arguments], check=True, capture_output=True, text=True).stdout

    def train(self, gestures: str, classes: str) -> Path:
        others = [signer for signer in "12345" if signer != self.signer]
        rows = [f'"{path}",{name},{who}' for name in gestures for who in others for path in hands(name, who)]
        data = self.folder / f"{classes}.csv"
        data.write_text("\n".join(["path,label,signer", *rows]))
        return self.fine_tune(data, "--classes", classes)

    def fine_tune(self, data: Path, *flags: str) -> Path:
        start, out = self.folder / f"{data.stem}.safetensors", self.folder / f"{data.stem}-run"
        self.run("convert", WEIGHTS, "--as", "mobilenet", "--out", start)
        self.run("train", "mobilenet", data, *flags, "--weights", start, "--out", out)
        return out / "model.safetensors"

    def events(self, model: Path, video: Path, *flags: str | Path) -> list[Event]:
        return [json.loads(line) for line in self.run("live", model, "--source", video, *flags).splitlines()]

    def replay(self, video: Path, *flags: str | Path) -> list[Event]:
        return self.events(self.model, video, "--actions", ACTIONS, *flags)

    def commands_for(self, model: Path, gestures: str, each: int) -> dict[str, list[str]]:
        """What holds of each gesture give, with grey between them: a label, or nothing, for each photo."""
        shown = [(name, path) for name in gestures for path in spread(hands(name, self.signer), each)]
        grey = np.full((8, 8, 3), 128, np.uint8)
        frames = (frame for _, path in shown for frame in [*held(load(path), 1), *held(grey, 0.4)])
        video = write_video(self.folder / f"{gestures}.mp4", frames)
        commands = only("command", self.events(model, video, "--armed"))
        given: dict[str, list[str]] = {name: [] for name in gestures}
        for i, (name, _) in enumerate(shown):
            given[name].append("".join(c["label"] for c in commands if round(c["time"] * RATE) // 14 == i))
        return given

    def hand(self, letter: str) -> Image:
        photos = hands(letter, self.signer)
        return load(photos[random.integers(len(photos))])

    def scene(self, seconds: float) -> Iterator[Image]:
        return held(self.scenes[random.integers(len(self.scenes))], seconds)

    def spelled(self, letters: str) -> Iterator[Image]:
        """Two seconds for each: a scene, a brief wrong letter, the hold from 0.7 to 1.7 s, another wrong letter."""
        for letter in letters:
            wrong = random.choice([other for other in LETTERS if other != letter], 2)
            yield from self.scene(0.4)
            yield from held(self.hand(wrong[0]), 0.3)
            yield from held(self.hand(letter), 1)
            yield from held(self.hand(wrong[1]), 0.3)


def only(kind: str, events: list[Event]) -> list[Event]:
    return [event for event in events if event["event"] == kind]


def report(name: str, passed: bool, text: str) -> bool:
    print(f"{'ok  ' if passed else 'FAIL'} {name}: {text}", flush=True)
    return passed


def check_holds(rig: Rig) -> bool:
    letters = "".join(random.permutation(list(LETTERS * (HOLDS // len(LETTERS)))))
    truth = rig.folder / "truth.csv"
    truth.write_text("label,start,end\n" + "".join(f"{c},{2 * i}.7,{2 * i + 1}.7\n" for i, c in enumerate(letters)))
    events = rig.replay(write_video(rig.folder / "holds.mp4", rig.spelled(letters)), "--armed", "--truth", truth)
    given = [[c["label"] for c in only("command", events) if c["time"] // 2 == i] for i in range(HOLDS)]
    right = sum(labels == [letter] for labels, letter in zip(given, letters, strict=True))
    wrong = sum(bool(set(labels) - {letter}) for labels, letter in zip(given, letters, strict=True))
    end = events[-1]
    passed = right / HOLDS >= 0.9 and wrong <= 0.02 * HOLDS and (end["right"], end["wrong"]) == (right, wrong)
    text = f"{right} of {HOLDS} right, {wrong} wrong; delay {end['delay_median']} s, and {end['delay_p95']} s at 95%"
    return report(f"holds by signer {rig.signer}", passed and end["faults"] == 0, text)


def tally(given: dict[str, list[str]], gestures: str) -> tuple[int, int]:
    """How many holds of these gestures gave a command, and of how many."""
    labels = [label for name in gestures for label in given[name]]
    return sum(map(bool, labels)), len(labels)


def check_left_out_gesture(rig: Rig) -> bool:
    """T differs from A only in its thumb. It is in the data, and --classes leaves it out."""
    passed, holds = tally(rig.commands_for(rig.model, "t", 25), "t")
    return report("a gesture that was left out", passed <= holds / 5, f"{passed} of {holds} holds gave a command")


def check_unknown_gestures(rig: Rig) -> bool:
    """With models whose data has only seven letters. H is G but for one finger, and T is A but for the thumb.

    No unknown gesture should pass, and some still do. This and the check above keep their number from growing.
    """
    results = []
    for known, distinct, twins, most in [("abcdefg", "ijklm", "ht", 1 / 4), ("bdehikl", "acfjmt", "g", 1 / 2)]:
        given = rig.commands_for(rig.train(known, ",".join(known)), known + distinct + twins, 10)
        right, holds = sum(given[name].count(name) for name in known), tally(given, known)[1]
        passed, unknown = tally(given, distinct)
        text = f"{right} of {holds} letters right; {passed} of {unknown} holds of {distinct} gave a command, "
        text += "and {} of {} of {}".format(*tally(given, twins), twins)
        results.append(report(f"gestures unknown to {known}", right / holds >= 0.9 and passed <= most * unknown, text))
    return all(results)


def check_scenes(rig: Rig) -> bool:
    rate = 5
    end = rig.replay(write_video(rig.folder / "scenes.mp4", ten_minutes(rig.scenes, rate), rate), "--armed")[-1]
    passed = end["time"] >= 599.8 and end["commands"] == end["faults"] == 0
    return report("real scenes", passed, f"{end['commands']} commands and {end['faults']} faults in {end['time']} s")


def check_fixed_camera(rig: Rig) -> bool:
    """All training photos have one cluttered room behind the hand, and none shows it empty. Each letter comes twice."""
    room = fitted(load(sorted((DATA / "wider_face" / "images" / "train").iterdir())[20]))
    data = rig.folder / "room"
    for letter in LETTERS:
        (data / letter).mkdir(parents=True)
        for path in (path for signer in "12345" if signer != rig.signer for path in hands(letter, signer)):
            cv2.imwrite(str(data / letter / path.name), before(room, load(path)))
    model = rig.fine_tune(data, "--signer-pattern", r"hand(\d+)_")
    shown = [letter for letter in LETTERS * 2 for _ in range(2)]
    frames = (f for letter in shown for f in [*held(before(room, rig.hand(letter)), 1), *held(before(room), 1)])
    commands = only("command", rig.events(model, write_video(rig.folder / "room.mp4", frames), "--armed"))
    right = sum(c["time"] % 2 < 1 and c["label"] == shown[int(c["time"] // 2)] for c in commands)
    empty = sum(c["time"] % 2 >= 1 for c in commands)
    text = f"{right} of {len(shown)} holds right; {empty} commands in as many seconds of the empty room"
    return report("a fixed camera", right >= 0.9 * len(shown) and empty == 0, text)


def check_empty_webcam(rig: Rig) -> bool:
    """Archive 1 has real frames of its room with no hand in it. The data has only its letters."""
    source, data = DATA / "asl_archive1", rig.folder / "webcam"
    for letter in LETTERS.upper():
        (data / letter).mkdir(parents=True)
        for path in (source / letter).iterdir():
            shutil.copyfile(path, data / letter / path.name)
    rooms = [load(path) for path in sorted((source / "nothing").iterdir())]
    frames = (frame for room in rooms for view in (room, room[:, ::-1]) for frame in held(view, 3))
    end = rig.events(rig.fine_tune(data), write_video(rig.folder / "webcam.mp4", frames), "--armed")[-1]
    passed = end["commands"] == end["faults"] == 0
    return report("an empty room", passed, f"{end['commands']} commands and {end['faults']} faults in {end['time']} s")


def check_camera_faults(rig: Rig) -> bool:
    """A still hand on black, a camera that freezes on a passing letter, and a covered one."""
    frames = [*held(rig.hand("b"), 8, jitter=0), *held(rig.hand("l"), 0.2)]
    frames += [frames[-1]] * 3 * RATE + [*rig.scene(1), *held(np.full((8, 8, 3), 6, np.uint8), 3), *rig.spelled("b")]
    events = rig.replay(write_video(rig.folder / "faults.mp4", frames, quality=0), "--armed")
    story = [" ".join(filter(None, [e["event"], e.get("label"), e.get("cause")])) for e in events[1:-1]]
    story = [line for line in story if line != "heartbeat"]
    expected = ["command b", "fault frozen", "disarmed camera", "recovered", "fault dark", "recovered", "hold b"]
    return report("camera faults", story == expected, ", ".join(story))


def check_controller_and_page(rig: Rig) -> bool:
    """In real time: the hand arms it and gives a command, and then the controller goes."""
    frames = [*rig.spelled("lab"), *rig.spelled("c"), *held(rig.hand("f"), 40)]
    video = write_video(rig.folder / "robot.mp4", frames)
    with socket.create_server(("127.0.0.1", 0)) as controller, chromium() as browser:
        flags = ["--send", f"127.0.0.1:{controller.getsockname()[1]}", "--page", "0", "--actions", str(ACTIONS)]
        command = [str(rig.signet), "live", str(rig.model), "--source", str(video), *flags]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as live:
            assert live.stderr
            try:
                url = next(line.split()[-1] for line in live.stderr if "http://" in line)
                controller.settimeout(30)
                with opened(browser, url) as page:
                    with controller, controller.accept()[0] as connection, connection.makefile() as lines:
                        connection.settimeout(30)
                        texts = [lines.readline(), lines.readline()]
                        expect(page.locator("#state")).to_have_text("armed")
                        expect(page.locator(".guess").first).to_contain_text("f")
                        page.wait_for_function("() => byId('picture').width > 4 && byId('flow').width > 4")
                        check_layout(page, "live")
                    expect(page.locator("#state")).to_have_text("fault")
            finally:
                live.terminate()
            kinds = [json.loads(line)["event"] for line in live.communicate()[0].splitlines()]
    kinds = [kind for kind in kinds if kind != "heartbeat"]
    expected = ["start", "hold", "hold", "armed", "command", "command", "fault", "disarmed", "end"]
    passed = texts == ["MOVE HOME\n", "MOVE ABOVE_FIXTURE\n"] and kinds == expected and live.returncode == 0
    return report("controller and page", passed, f"{texts}; {' '.join(kinds)}")


def main() -> int:
    if not WEIGHTS.exists():
        print(f"skipped: {WEIGHTS} is absent")
        return 0
    cv2.setRNGSeed(1)
    signer = sys.argv[2] if len(sys.argv) > 2 else "1"
    with tempfile.TemporaryDirectory() as folder:
        rig = Rig(Path(sys.argv[1]) / "signet", Path(folder), signer, Path(sys.argv[3]) if len(sys.argv) > 3 else None)
        checks = [check_holds, check_scenes, check_camera_faults, check_controller_and_page]
        checks += [check_left_out_gesture, check_unknown_gestures, check_fixed_camera, check_empty_webcam]
        results = [check(rig) for check in checks]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
