"""For test_whole_model.c: check_whole_model.py FIRST_SEED COUNT

Trains a random config for each seed, often on packed data. Given the original files, eval, predict,
both exports and model.init must then give the answers that training scored.
"""

import csv
import json
import os
import random
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from PIL import Image

FILTERS = {"bilinear": Image.Resampling.BILINEAR, "bicubic": Image.Resampling.BICUBIC}
TRAIN = ["train", "/dev/null", "batch.per_device=4", "run.tensorboard=false"]


def cohort(*words: object) -> str:
    command = ["cohort", *map(str, words)]
    environment = {**os.environ, "OMP_NUM_THREADS": "1"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    assert done.returncode == 0, f"{' '.join(command)}\n{done.stderr}"
    return done.stdout


def require_near(what: str, actual: Any, expected: Any, tolerance: float = 1e-4) -> None:
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance, err_msg=what)


def write_set(
    name: str, draw: random.Random, sizes: list[tuple[int, int]], values: list[int] | None
) -> None:
    """Translucent blots, with masks of these values or else in three class folders."""
    noise = np.random.RandomState(draw.randrange(2**32))
    for i in range(9):
        height, width = draw.choice(sizes)
        blots = noise.randint(0, 256, (5, 5, 4)).astype(np.uint8)
        blots[..., 3] = 255 - blots[..., 3] // 5
        path = Path(name, "images" if values else "abc"[i % 3], f"{i}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(blots).resize((width, height)).save(path)
        if values:
            Path(name, "masks").mkdir(exist_ok=True)
            mask = np.array(values, np.uint8)[blots[..., 0].astype(int) * len(values) // 256]
            Image.fromarray(mask).resize((width, height), Image.Resampling.NEAREST).save(
                Path(name, "masks", path.name)
            )


def draw_fit(draw: random.Random, side: int, cuts: bool) -> list[str]:
    """Keys that bring images to a square of this side."""
    scaling = f"data.interpolation={draw.choice(list(FILTERS))}"
    if not cuts or draw.random() < 0.3:
        return [f"data.resize=[{side},{side}]", scaling]
    rounding = f"data.crop_rounding={draw.choice(['even', 'down'])}"
    return [f"data.resize={side + draw.randint(1, 3)}", f"data.size={side}", scaling, rounding]


def prepare(path: Path, metadata: dict[str, str]) -> np.ndarray:
    """As docs/exporting.md tells a user to."""
    image = Image.open(path).convert("RGBA")
    if metadata["cohort.background"] != "none":
        ground = Image.new("RGBA", image.size, metadata["cohort.background"])
        image = Image.alpha_composite(ground, image)
    image = image.convert("RGB")
    for step in json.loads(metadata["cohort.steps"]):
        resize, size = step["resize"], step["size"]
        if isinstance(resize, int):
            resize = [resize * side // min(image.size) for side in image.size[::-1]]
        if resize:
            image = image.resize((resize[1], resize[0]), FILTERS[step["interpolation"]])
        if size:
            halve = round if step["crop_rounding"] == "even" else int
            left, top = (halve((side - size) / 2) for side in image.size)
            image = image.crop((left, top, left + size, top + size))
    mean, std = (np.array(json.loads(metadata[key])) for key in ("cohort.mean", "cohort.std"))
    return np.array((np.asarray(image) / 255 - mean) / std, np.float32).transpose(2, 0, 1)[None]


def run_onnx(path: str, images: list[Path]) -> tuple[list[np.ndarray], dict[str, str]]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    metadata = session.get_modelmeta().custom_metadata_map
    inputs = [{"input": prepare(image, metadata)} for image in images]
    return [session.run(["logits"], each)[0][0] for each in inputs], metadata


def predict(checkpoint: str, source: str, flags: list[str], masks: bool) -> list[np.ndarray]:
    """Each image's logits, or its mask."""
    table = cohort("predict", checkpoint, source, "--out=out" if masks else "--logits", *flags)
    rows = list(csv.DictReader(table.splitlines()))
    if masks:
        return [np.asarray(Image.open(row["mask"])) for row in rows]
    return [np.array([float(row[f"logit_{c}"]) for c in range(3)]) for row in rows]


def require_same(what: str, actual: list[np.ndarray], expected: list[np.ndarray]) -> None:
    for one, other in zip(actual, expected, strict=True):
        require_near(what, one, other)


def score(checkpoint: str, *keys: str) -> dict[str, Any]:
    scores: dict[str, Any] = json.loads(cohort("eval", checkpoint, "--json", *keys))
    return scores


def check_classes(logits: list[np.ndarray], exported: list[np.ndarray], loss: float) -> None:
    table = np.array(logits)
    labels = np.repeat(range(3), 3)
    require_near("predict", (np.logaddexp.reduce(table, 1) - table[range(9), labels]).mean(), loss)
    contrast = np.ptp(table, axis=0).max()
    assert np.abs(table - exported).max() < 0.03 * contrast, (table, exported)  # pixels are rounded


def check_masks(masks: list[np.ndarray], exported: list[np.ndarray], values: list[int]) -> None:
    same = []
    for mask, logits in zip(masks, exported, strict=True):
        size = (mask.shape[1], mask.shape[0])
        planes = [Image.fromarray(plane).resize(size, FILTERS["bilinear"]) for plane in logits]
        enlarged = [np.asarray(plane) for plane in planes]
        same.append(np.mean(np.array(values)[np.argmax(enlarged, 0)] == mask))
    assert np.mean(same) > 0.98, same


def check(seed: int) -> None:
    draw = random.Random(seed)
    values = draw.choice([[0, 1, 2], [7, 8, 11], [0, 255], [1, 2, 3]]) if seed % 3 == 2 else None
    masks, packs = values is not None, draw.random() < 0.65
    side = 40 if masks else 16
    packing = draw_fit(draw, side + 4, not masks) if packs and draw.random() < 0.8 else []
    fit = draw_fit(draw, side, not masks) if draw.random() < (0.4 if packs else 0.8) else []
    sizes = [(side + 14, side + 14)]
    if packing or (fit and not packs):
        sizes += [(side + 15, side + 20), (side + 21, side + 13)]
    write_set("train", draw, sizes, values)
    write_set("val", draw, sizes, values)
    background = f"data.background={draw.choice(['none', 'white', 'black'])}"
    names = {7: "7,8,11", 1: "road,roof,water"}.get(values[0]) if values else None
    classes = [f"data.classes=[{names}]"] if names else []
    sets = [Path("train").absolute(), Path("val").absolute()]
    if packs:
        for path in sets:
            cohort("pack", path, f"{path}.h5", background, *packing, *classes)
        sets = [Path(f"{path}.h5") for path in sets]
    else:
        fit.append(background)
    data = [f"data.train={sets[0]}", f"data.val={sets[1]}", *([] if packs else classes)]
    norm = draw.choice(["batch", "batch", "sync", "renorm", "group", "layer", "frn", "none"])
    keys = [f"norm.type={norm}", f"train.seed={seed}", "optim.lr=0.02", "optim.ema=0.7"]
    if masks:
        keys += ["model.arch=resnet18", "model.decoder=unet", "model.blocks=[1,1,1,1]"]
    else:
        keys += [f"model.arch={draw.choice(['resnet8', 'resnet14'])}"]
    if norm in ("batch", "sync", "renorm"):
        keys += [f"eval.stats={draw.choice(['running', 'precise'])}"]
    width = f"model.width={0.125 if masks else 0.25}"
    cohort(*TRAIN, "run.dir=run", "train.steps=4", width, *keys, *fit, *data)
    model, result = "run/checkpoint.h5", json.loads(Path("run/result.json").read_text())

    require_near("eval", score(model)["loss"], result["loss"])
    of_files = score(model, "data.val=val")
    if not (masks and packing):  # masks are scored at their own size, which pack has changed
        require_near("eval of the files", of_files["loss"], result["loss"])
    flags = draw.choice([[], ["--ema"]])
    answers = predict(model, "val", flags, masks)
    if packs and not (masks and packing):
        require_same("predict on packed data", predict(model, "val.h5", flags, masks), answers)

    cohort("export", model, "model.onnx", *flags)
    cohort("export", model, "model.safetensors", *flags)
    for name in ("model.onnx", "model.safetensors"):
        assert os.fsencode(Path.cwd()) not in Path(name).read_bytes(), f"{name} holds a path"
    images = sorted(Path("val").glob("images/*" if masks else "*/*"))
    exported, metadata = run_onnx("model.onnx", images)
    loss = of_files["ema_loss" if flags else "loss"]
    if values:
        assert json.loads(metadata.get("cohort.class_values", "[0, 1, 2]")) == values
        check_masks(answers, exported, values)
    else:
        check_classes(answers, exported, loss)
    cohort("import", "model.safetensors", "imported.h5")
    require_same("import", predict("imported.h5", "val", [], masks), answers)

    # With a rate and a momentum of 0, a run changes nothing of what it starts from.
    unchanged = ["train.steps=1", "optim.lr=0", "norm.momentum=0", "eval.stats=running"]
    if packs and not fit and draw.random() < 0.7:
        data = ["data.train=train", "data.val=val", *classes]
    start = "model.safetensors" if flags else model
    cohort(*TRAIN, "run.dir=next", f"model.init={start}", *unchanged, *data)
    require_same("model.init", predict("next/checkpoint.h5", "val", [], masks), answers)


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    root = Path.cwd()
    for each_seed in range(first, first + count):
        print(f"seed {each_seed}", file=sys.stderr)
        (root / str(each_seed)).mkdir()
        os.chdir(root / str(each_seed))
        check(each_seed)
    print(f"{count} configs agree")
