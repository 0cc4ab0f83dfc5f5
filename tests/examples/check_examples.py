"""check_examples.py page|python|c: runs the examples of docs/deploying.md in an empty folder.

The commands and the code are read from the page, and their answers compared with `cohort predict`.
"""

import csv
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from PIL import Image

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT))
from examples.prepare import prepare  # noqa: E402

RANDOM = np.random.default_rng(0)
COLOURS = {"blue": (0, 30, 110), "green": (20, 110, 0), "red": (110, 0, 30)}
ORIENTATION_TAG = 0x0112

# The keys for `pack`, if any, and for `train`. The last model takes grey images.
PREPARATIONS = [
    (None, "data.resize=[20,28] data.background=white"),
    (None, "data.resize=23 data.size=20 data.interpolation=bicubic data.exif_orientation=false"),
    (None, "data.resize=21 data.size=[16,26] data.crop_rounding=down data.background=black"),
    ("data.resize=30 data.size=27", "data.resize=18 data.interpolation=bicubic"),
    (None, "data.size=40"),
]


def shell(command: str) -> str:
    return subprocess.check_output(["bash", "-ec", command], text=True)


def refusal(command: str) -> str:
    result = subprocess.run(command.split(), capture_output=True, text=True)
    assert result.returncode == 2 and not result.stdout, result
    return result.stderr


def example(part: str) -> str:
    """The page's one block of code that holds `part`."""
    blocks = re.findall(r"```\w+\n(.*?)```", (ROOT / "docs/deploying.md").read_text(), re.DOTALL)
    (block,) = (block for block in blocks if part in block)
    return block


def picture(width: int, height: int, colour: tuple[int, ...] = (60, 60, 60)) -> Image.Image:
    """Blots under noise, so that a shift, a flip or another filter changes the logits."""
    blots = Image.fromarray(RANDOM.integers(0, 90, (4, 4, 3), np.uint8)).resize((width, height))
    noise = RANDOM.integers(0, 50, (height, width, 3))
    return Image.fromarray((np.asarray(blots) + noise + colour).astype(np.uint8))


def write_set(folder: str, mode: str) -> None:
    for name, colour in COLOURS.items():
        Path(folder, name).mkdir(parents=True)
        for i in range(8):
            picture(48, 40, colour).convert(mode).save(f"{folder}/{name}/{i}.jpg")


def train(keys: str) -> None:
    """A high momentum brings the running statistics near the data's in a few steps."""
    shell(
        "rm -rf runs; cohort train /dev/null run.dir=runs/clothing run.threads=1 optim.type=adamw"
        f" batch.per_device=12 norm.momentum=0.6 eval.stats=running data.val_fraction=none {keys}"
        " && cp runs/clothing/checkpoint.h5 runs/clothing/best.h5"
    )
    shell("rm -f model.onnx; " + example("cohort export"))


def predict(paths: list[str]) -> np.ndarray:
    table = shell(f"cohort predict runs/clothing/best.h5 {' '.join(paths)} --logits run.threads=1")
    rows = {row["path"]: row for row in csv.DictReader(table.splitlines())}
    return np.array([[float(rows[path][f"logit_{i}"]) for i in range(3)] for path in paths])


def python_logits(model: str, paths: list[str]) -> np.ndarray:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    metadata = session.get_modelmeta().custom_metadata_map
    return np.array([session.run(None, {"input": prepare(path, metadata)})[0][0] for path in paths])


def printed_logits(output: str) -> list[float]:
    names, logits = zip(*(line.split("\t") for line in output.splitlines()), strict=True)
    assert names == tuple(COLOURS)
    return [float(logit) for logit in logits]


def assert_close(logits: np.ndarray, expected: np.ndarray, tolerance: float) -> None:
    error, contrast = np.abs(logits - expected).max(), np.ptp(expected, axis=0).max()
    print(f"logits differ by {error:.1e}, and between images by {contrast:.1e}")
    assert error < tolerance and contrast > 5 * tolerance, (error, contrast)


def write_photos(mode: str, transparent: bool) -> Iterator[str]:
    """Sizes that give both orders of the axes, margins of each parity, and padding."""
    sizes = [(61, 45), (37, 90), (43, 47), (15, 11), (320, 41), (33, 58), (45, 45), (52, 31)]
    for orientation, size in enumerate(sizes, 1):
        exif = Image.Exif()
        exif[ORIENTATION_TAG] = orientation
        picture(*size).convert(mode).save(f"{orientation}.jpg", exif=exif)
        yield f"{orientation}.jpg"
    picture(50, 41).convert("L").save("grey.jpg")
    yield "grey.jpg"
    if transparent:
        image = picture(50, 41).convert(mode)
        image.putalpha(Image.fromarray(RANDOM.integers(0, 256, (41, 50), np.uint8)))
        image.save("alpha.png")
        yield "alpha.png"


def check_preparations(logits: Callable[[list[str]], np.ndarray], transparent: bool) -> None:
    write_set("RGB", "RGB")
    write_set("L", "L")
    for packing, keys in PREPARATIONS:
        source = mode = "L" if keys == PREPARATIONS[-1][1] else "RGB"
        if packing:
            source = "set.h5"
            shell(f"cohort pack {mode} {source} {packing}")
        train(f"data.train={source} model.arch=resnet8 model.width=0.5 train.steps=4 {keys}")
        paths = list(write_photos(mode, transparent))
        assert_close(logits(paths), predict(paths), 2e-5)
    picture(40, 40).save("colour.jpg")


def check_python() -> None:
    check_preparations(lambda paths: python_logits("model.onnx", paths), transparent=True)
    Image.new("I;16", (40, 40)).save("deep.png")
    for path, cause in (("colour.jpg", "is in colour"), ("deep.png", "has more than 8 bits")):
        with np.testing.assert_raises_regex(ValueError, f"{path} {cause}"):
            python_logits("model.onnx", [path])


def check_c() -> None:
    def logits(paths: list[str]) -> np.ndarray:
        return np.array([printed_logits(shell(f"./predict model.onnx {path}")) for path in paths])

    write_set("first", "RGB")
    train("data.train=first model.arch=resnet8 model.width=0.5 train.steps=4")
    picture(48, 40).save("photo.jpg")
    printed = printed_logits(shell(example("./predict")))
    np.testing.assert_allclose([printed], predict(["photo.jpg"]), atol=2e-5)

    check_preparations(logits, transparent=False)
    Path("short.jpg").write_bytes(Path("grey.jpg").read_bytes()[:-200])
    assert "short.jpg: Premature end" in refusal("./predict model.onnx short.jpg")
    assert "model.onnx: Not a JPEG" in refusal("./predict model.onnx model.onnx")
    assert "absent.jpg: No such file" in refusal("./predict model.onnx absent.jpg")
    assert "colour.jpg has 3 channels" in refusal("./predict model.onnx colour.jpg")
    assert "predict: grey.jpg: " in refusal("./predict grey.jpg grey.jpg")


def check_page() -> None:
    write_set("data/clothing/train", "RGB")
    train(
        "data.train=data/clothing/train model.arch=mobilenetv3_small_100 data.resize=[64,64]"
        " train.steps=20 optim.lr=1e-3 loss.label_smoothing=0.1 batch.per_device=24"
    )
    # So few images calibrate int8 only for themselves.
    paths = [f"data/clothing/train/{name}/0.jpg" for name in COLOURS]
    expected = predict(paths)
    Path("example.py").write_text(example("InferenceSession"))
    for path, logits in zip(paths, expected, strict=True):
        name = shell(f"cp {path} photo.jpg; python -B example.py").strip()
        assert name == list(COLOURS)[logits.argmax()]
    assert_close(python_logits("model.onnx", paths), expected, 1e-4)

    shell("export PYTHONDONTWRITEBYTECODE=1; " + example("quantize.py"))
    assert Path("int8.onnx").stat().st_size < 0.4 * Path("model.onnx").stat().st_size
    weights = {tensor.name for tensor in onnx.load("int8.onnx").graph.initializer}
    assert {"blocks.3.1.conv_pwl.weight", "blocks.4.0.conv_pw.weight_quantized"} <= weights
    assert_close(python_logits("int8.onnx", paths), expected, 0.15 * np.ptp(expected, axis=0).max())
    quantize = "python -B examples/quantize.py model.onnx out.onnx"
    assert "has no layer blocks.9" in refusal(f"{quantize} data --start blocks.9")
    assert "runs holds no images" in refusal(f"{quantize} runs")


if __name__ == "__main__":
    for folder in ("examples", "scripts", ".venv-onnxruntime"):
        Path(folder).symlink_to(ROOT / folder)
    Path("build").symlink_to(Path(shell("command -v cohort").strip()).parent)
    {"page": check_page, "python": check_python, "c": check_c}[sys.argv[1]]()
