#!/usr/bin/env python3
"""Check `import`, `predict` and `export` against timm and torchvision, on real weights.

Needs torch, torchvision, timm, safetensors, Pillow and huggingface_hub, and downloads 150 MB.
"""

import argparse
import csv
import subprocess
import sys
import tempfile
from pathlib import Path

import timm
import torch
import torchvision
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torchvision.transforms import functional

MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
SIZE = 224
TOLERANCE = 1e-4


def run(*command: object) -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


def write_images(folder: Path) -> tuple[list[Path], torch.Tensor]:
    """Lossless files of seeded blotches, coarse to fine, and the tensor that they stand for."""
    generator = torch.Generator().manual_seed(0)
    paths, tensors = [], []
    for cells in (4, 14, 56, SIZE):
        noise = torch.rand(3, cells, cells, generator=generator)
        image = functional.to_pil_image(functional.resize(noise, [SIZE, SIZE]))
        paths.append(folder / f"{cells}.png")
        image.save(paths[-1])
        tensors.append(functional.normalize(functional.to_tensor(image), MEAN, STD))
    return paths, torch.stack(tensors)


def predict(cohort: Path, checkpoint: Path, paths: list[Path]) -> torch.Tensor:
    output = run(cohort, "predict", checkpoint, *paths, "--logits")
    rows = {row[0]: row[3:] for row in csv.reader(output.splitlines())}
    return torch.tensor([[float(logit) for logit in rows[str(path)]] for path in paths])


def load_export(arch: str, path: Path, folded: bool) -> torch.nn.Module:
    model: torch.nn.Module = torchvision.models.get_model(arch)
    if folded:
        for name, module in list(model.named_modules()):
            if isinstance(module, torch.nn.BatchNorm2d):
                model.set_submodule(name, torch.nn.Identity())
            elif isinstance(module, torch.nn.Conv2d):
                module.bias = torch.nn.Parameter(torch.zeros(module.out_channels))
    model.load_state_dict(load_file(path), strict=True)
    return model.eval()


def check(cohort: Path, arch: str, folder: Path) -> bool:
    weights = hf_hub_download(f"timm/{arch}.a1_in1k", "model.safetensors")
    reference = timm.create_model(arch)
    reference.load_state_dict(load_file(weights))
    paths, images = write_images(folder)
    expected = reference.eval()(images)

    checkpoint, plain, folded = (folder / n for n in ("a.h5", "a.safetensors", "b.safetensors"))
    preprocessing = [f"data.mean={MEAN}", f"data.std={STD}", f"data.size={SIZE}"]
    run(cohort, "import", weights, checkpoint, f"model.arch={arch}", *preprocessing)
    run(cohort, "export", checkpoint, plain)
    run(cohort, "export", checkpoint, folded, "--fold")

    passed = True
    for label, logits in (
        ("cohort predict", predict(cohort, checkpoint, paths)),
        ("export, in torchvision", load_export(arch, plain, folded=False)(images)),
        ("export --fold, in torchvision", load_export(arch, folded, folded=True)(images)),
    ):
        difference = float((logits - expected).abs().max())
        print(f"{arch}: {label}: logits differ from timm's by at most {difference:.1e}")
        passed = passed and difference <= TOLERANCE
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohort", nargs="?", type=Path, default=Path("build/cohort"))
    cohort = parser.parse_args().cohort.resolve()
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        results = [check(cohort, arch, Path(folder)) for arch in ("resnet18", "resnet50")]
    print("passed" if all(results) else f"FAILED: the limit is {TOLERANCE}")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
