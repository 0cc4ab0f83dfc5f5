"""Check `import`, `predict` and `export` against timm and Transformers, on real weights.

Each model is imported from its hub folder with no other setting. Cohort and the model's own
library then get the same image files, and each does its own preprocessing.
"""

import csv
from pathlib import Path

import timm
import torch
import torchvision
import transformers
from PIL import Image
from safetensors.torch import load_file
from torchvision.transforms import functional

from . import run

MODELS = {
    "timm/resnet18.a1_in1k": "resnet18",
    "timm/resnet50.a1_in1k": "resnet50",
    "timm/mobilenetv3_small_100.lamb_in1k": "mobilenetv3_small_100",
    "timm/mobilenetv3_large_100.ra_in1k": "mobilenetv3_large_100",
    "timm/efficientnet_b0.ra_in1k": "efficientnet_b0",
    "microsoft/resnet-50": "resnet50",
}
# Heights and widths of photos: landscape, portrait, 16:9, and one that has to be enlarged.
SIZES = [(375, 500), (640, 427), (360, 640), (120, 160)]
TOLERANCE = 1e-4


def write_images(folder: Path) -> list[Path]:
    """Seeded blotches, coarse to fine, as PNG and JPEG."""
    generator = torch.Generator().manual_seed(0)
    paths = []
    for i, size in enumerate(SIZES):
        noise = torch.rand(3, 4 << i, 4 << i, generator=generator)
        paths.append(folder / f"{i}.{'jpg' if i % 2 else 'png'}")
        functional.to_pil_image(functional.resize(noise, list(size))).save(paths[-1])
    return paths


def run_own_library(
    name: str, folder: Path, paths: list[Path]
) -> tuple[torch.Tensor, torch.Tensor]:
    """The preprocessed images and their logits."""
    images = [Image.open(path) for path in paths]
    if name.startswith("timm/"):
        model = timm.create_model(f"local-dir:{folder}", pretrained=True).eval()
        transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
        inputs = torch.stack([transform(image) for image in images])
        return inputs, model(inputs)
    processor = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil")
    inputs = processor(images, return_tensors="pt").pixel_values
    model = transformers.AutoModelForImageClassification.from_pretrained(folder).eval()
    return inputs, model(inputs).logits


def predict(cohort: Path, checkpoint: Path, paths: list[Path]) -> torch.Tensor:
    output = run(cohort, "predict", checkpoint, *paths, "--logits")
    rows = {row[0]: row[3:] for row in csv.reader(output.splitlines())}
    return torch.tensor([[float(logit) for logit in rows[str(path)]] for path in paths])


def load_export(arch: str, path: Path, folded: bool) -> torch.nn.Module:
    create = torchvision.models.get_model if arch.startswith("resnet") else timm.create_model
    model: torch.nn.Module = create(arch)
    if folded:
        for name, module in list(model.named_modules()):
            if isinstance(module, torch.nn.BatchNorm2d):
                # timm's norms hold the activation that follows them.
                model.set_submodule(name, getattr(module, "act", torch.nn.Identity()))
            elif isinstance(module, torch.nn.Conv2d):
                module.bias = torch.nn.Parameter(torch.zeros(module.out_channels))
    model.load_state_dict(load_file(path), strict=True)
    return model.eval()


def agrees(cohort: Path, name: str, hub: Path, work: Path) -> bool:
    run(Path(__file__).resolve().parents[2] / "download-weights.sh", name, hub)
    paths = write_images(work)
    inputs, expected = run_own_library(name, hub / name, paths)

    checkpoint, plain, folded = (work / n for n in ("a.h5", "a.safetensors", "b.safetensors"))
    run(cohort, "import", hub / name, checkpoint)
    run(cohort, "export", checkpoint, plain)
    run(cohort, "export", checkpoint, folded, "--fold")

    passed = True
    for label, logits in (
        ("cohort predict", predict(cohort, checkpoint, paths)),
        ("export", load_export(MODELS[name], plain, folded=False)(inputs)),
        ("export --fold", load_export(MODELS[name], folded, folded=True)(inputs)),
    ):
        differences = (logits - expected).abs().amax(dim=1).tolist()
        listed = ", ".join(f"{difference:.1e}" for difference in differences)
        print(f"{name}: {label}: each image's logits differ by at most {listed}")
        passed = passed and max(differences) <= TOLERANCE
    return passed


@torch.no_grad()
def check(cohort: Path, hub: Path) -> bool:
    results = [agrees(cohort, name, hub, Path.cwd()) for name in MODELS]
    return all(results)
