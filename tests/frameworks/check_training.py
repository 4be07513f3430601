"""From the same weights and batches, ten training steps of the ASL CNN must follow PyTorch's losses."""

import json
import math
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file

STEPS = 10
TOLERANCE = {"fp32": 1e-4, "bf16": 0.02}  # relative


def pytorch_losses(record: dict[str, torch.Tensor]) -> list[float]:
    weights = {name: tensor.clone().requires_grad_() for name, tensor in record.items() if "." in name}
    optimizer = torch.optim.Adam(weights.values(), lr=1e-3)
    losses = []
    for step in range(STEPS):
        x = record[f"x{step}"].permute(0, 3, 1, 2)
        for conv in ("conv1", "conv2", "conv3"):
            x = F.conv2d(x, weights[f"{conv}.weight"].permute(0, 3, 1, 2), weights[f"{conv}.bias"], padding=1)
            x = F.max_pool2d(F.relu(x), 2)
        x = (x.permute(0, 2, 3, 1) * record[f"mask{step}"]).flatten(1)
        x = F.relu(F.linear(x, weights["dense.weight"], weights["dense.bias"]))
        logits = F.linear(x, weights["logits.weight"], weights["logits.bias"])
        loss = F.cross_entropy(logits, record[f"labels{step}"].long())
        optimizer.zero_grad()
        loss.backward()
        # Keras adds its epsilon before correcting the second moment's bias, and PyTorch after.
        optimizer.param_groups[0]["eps"] = 1e-7 / math.sqrt(1 - 0.999 ** (step + 1))
        optimizer.step()
        losses.append(loss.item())
    return losses


def follows(recorder: Path, device: str, precision: str, size: int, batch: int) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([recorder, folder, device, precision, str(size), str(batch)], check=True)
        record = load_file(Path(folder) / "record.safetensors")
        errors = [abs(record[f"loss{step}"].item() / loss - 1) for step, loss in enumerate(pytorch_losses(record))]
    right = all(error <= TOLERANCE[precision] for error in errors)
    print(
        f"{'ok' if right else 'WRONG'}: {recorder.name} {device} {precision}, {batch}x{size}x{size}: {max(errors):.1e}"
    )
    return right


def main() -> int:
    build = Path(sys.argv[1])
    doctor = subprocess.run([build / "signet", "doctor", "--json"], check=True, capture_output=True)
    runs = [(build / "record-training", "cpu", "fp32", 200, 32)]
    runs += [(build / "record-training-emulated", "cuda", precision, 32, 8) for precision in TOLERANCE]
    if json.loads(doctor.stdout)["gpus"]:
        runs += [(build / "record-training", "cuda", precision, 200, 32) for precision in TOLERANCE]
    else:
        print("skipped: there is no GPU")
    return 0 if all([follows(*run) for run in runs]) else 1


if __name__ == "__main__":
    sys.exit(main())
