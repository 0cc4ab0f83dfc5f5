"""Check the U-Net against segmentation_models_pytorch's own, at its full width and in float64.

Weights go both ways for each encoder, and one model is trained by both: at an odd size, with
ignored pixels, accumulation, and SyncBN across two ranks.
"""

import json
import os
from pathlib import Path

import h5py
import segmentation_models_pytorch as smp
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional

from . import run

ENCODERS = (
    *("resnet18", "resnet50", "resnext50_32x4d"),
    *("tu-mobilenetv3_small_100", "tu-mobilenetv3_large_100", "tu-efficientnet_b0"),
)
CLASSES, IGNORED, HEIGHT, WIDTH = 11, 255, 67, 77
MICRO_BATCH, ACCUMULATE, STEPS, RATE = 2, 2, 3, 0.01
NORMALISE = ("data.mean=[0.5]", "data.std=[0.25]")
TOLERANCE = 1e-9


def write_set() -> tuple[Tensor, Tensor]:
    """One step's images, each with its own share of ignored pixels."""
    size = (MICRO_BATCH * ACCUMULATE, HEIGHT, WIDTH)
    pixels = torch.randint(256, (*size, 3), dtype=torch.uint8)
    masks = torch.randint(CLASSES, size)
    masks[torch.rand(size) < torch.rand(size[0], 1, 1)] = IGNORED
    with h5py.File("set.h5", "w") as file:
        file.update(images=pixels.numpy(), labels=masks.byte().numpy())
    return (pixels.permute(0, 3, 1, 2) / 255 - 0.5) / 0.25, masks


def write_model(encoder: str) -> nn.Module:
    model: nn.Module = smp.Unet(encoder, encoder_weights=None, classes=CLASSES)
    for tensor in model.state_dict().values():
        if tensor.dim() == 1:  # a zero or a one would hide a mistake
            tensor.add_(0.2 * torch.rand(tensor.shape))
    save_file(model.state_dict(), "theirs.safetensors")
    return model


def exported_difference(cohort: Path, checkpoint: str, encoder: str, expected: nn.Module) -> float:
    run(cohort, "export", checkpoint, "ours.safetensors")
    model = smp.Unet(encoder, encoder_weights=None, classes=CLASSES)
    model.load_state_dict(load_file("ours.safetensors"), strict=True)
    pairs = zip(model.state_dict().values(), expected.state_dict().values(), strict=True)
    return max(float((ours - theirs).abs().max()) for ours, theirs in pairs)


@torch.no_grad()
def exchange(cohort: Path, encoder: str, images: Tensor, masks: Tensor) -> dict[str, float]:
    model = write_model(encoder).eval()
    architecture = f"model.arch={encoder.removeprefix('tu-')}"
    run(cohort, "import", "theirs.safetensors", f"{encoder}.h5", architecture, *NORMALISE)
    loss = json.loads(run(cohort, "eval", f"{encoder}.h5", "data.val=set.h5", "--json"))["loss"]
    expected = functional.cross_entropy(model(images), masks, ignore_index=IGNORED).item()
    return {
        f"{encoder}, imported: loss": abs(loss - expected),
        f"{encoder}, exported again": exported_difference(cohort, f"{encoder}.h5", encoder, model),
    }


def train(cohort: Path, images: Tensor, masks: Tensor) -> dict[str, float]:
    model = write_model(ENCODERS[0])
    run(
        *("mpirun", "--allow-run-as-root", "--oversubscribe", "-np", 2, cohort, "train"),
        *(os.devnull, "model.init=theirs.safetensors", "norm.type=sync", "run.dir=run"),
        *(f"batch.per_device={MICRO_BATCH // 2}", f"batch.accumulate={ACCUMULATE}"),
        *("data.train=set.h5", "data.order=sequential", *NORMALISE),
        *(f"optim.lr={RATE}", "schedule.type=constant", f"train.steps={STEPS}"),
    )
    optimizer = torch.optim.SGD(model.parameters(), RATE, momentum=0.9, weight_decay=1e-4)
    for _ in range(STEPS):
        optimizer.zero_grad()
        logits = torch.cat([model(part) for part in images.split(MICRO_BATCH)])
        functional.cross_entropy(logits, masks, ignore_index=IGNORED).backward()
        optimizer.step()
    difference = exported_difference(cohort, "run/checkpoint.h5", ENCODERS[0], model)
    return {f"{ENCODERS[0]}, after {STEPS} steps": difference}


def check(cohort: Path) -> bool:
    torch.set_default_dtype(torch.float64)
    torch.manual_seed(0)
    images, masks = write_set()
    differences = train(cohort, images, masks)
    for encoder in ENCODERS:
        differences |= exchange(cohort, encoder, images, masks)
    torch.set_default_dtype(torch.float32)
    for name, difference in differences.items():
        print(f"{name}: differs by at most {difference:.1e}")
    return all(difference <= TOLERANCE for difference in differences.values())
