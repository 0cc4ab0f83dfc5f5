"""Writes small PyTorch ResNets into the working folder, in the forms in which users have them.

NAME.logits holds PyTorch's own logits for image.png, under the mean 0.5 and the std 0.25.
"""

import argparse
import json
import re
import struct
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor, nn

State = dict[str, Tensor]
Norm = Callable[[int], nn.Module]


def conv(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
    return nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, norm: Norm) -> None:
        super().__init__()
        self.conv1, self.bn1 = conv(inputs, outputs, 3, stride), norm(outputs)
        self.conv2, self.bn2 = conv(outputs, outputs, 3), norm(outputs)
        projection = nn.Sequential(conv(inputs, outputs, 1, stride), norm(outputs))
        self.downsample = projection if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        branch = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu()))
        return torch.relu(branch + self.downsample(x))


def resnet(classes: int = 5, norm: Norm = nn.BatchNorm2d) -> nn.Sequential:
    """torchvision's layers and names, with one block a stage and a quarter of the width."""
    net = nn.Sequential()
    net.add_module("conv1", conv(3, 16, 7, 2))
    net.add_module("bn1", norm(16))
    net.add_module("relu", nn.ReLU())
    net.add_module("maxpool", nn.MaxPool2d(3, 2, 1))
    for stage, inputs in enumerate((16, 16, 32, 64)):
        block = Block(inputs, 16 << stage, 2 if stage else 1, norm)
        net.add_module(f"layer{stage + 1}", nn.Sequential(block))
    net.add_module("avgpool", nn.AdaptiveAvgPool2d(1))
    net.add_module("flatten", nn.Flatten())
    net.add_module("fc", nn.Linear(128, classes))
    for tensor in net.state_dict().values():
        if tensor.dim() == 1:
            tensor.add_(0.2 * torch.rand(tensor.shape))
    return net.eval()


def write_png(path: Path, height: int, width: int) -> Tensor:
    def chunk(content: bytes) -> bytes:
        length, checksum = len(content) - 4, zlib.crc32(content)
        return struct.pack(">I", length) + content + struct.pack(">I", checksum)

    pixels = torch.randint(256, (height, width, 3), dtype=torch.uint8)
    rows = b"".join(b"\0" + row.numpy().tobytes() for row in pixels)
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    chunks = header, b"IDAT" + zlib.compress(rows), b"IEND"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks)))
    return (pixels.permute(2, 0, 1)[None] / 255 - 0.5) / 0.25


def save(name: str, state: State) -> None:
    Path(name).parent.mkdir(exist_ok=True)
    save_file({key: value.clone() for key, value in state.items()}, f"{name}.safetensors")


def save_numbers(name: str, values: Tensor) -> None:
    Path(name).write_text(" ".join(f"{value:.9g}" for value in values.flatten().tolist()))


def renamed(state: State, *rules: tuple[str, str]) -> State:
    for pattern, replacement in rules:
        state = {re.sub(pattern, replacement, key): value for key, value in state.items()}
    return state


def as_transformers(state: State) -> State:
    return renamed(
        state,
        (r"^(conv|bn)1", r"resnet.embedder.embedder.\1"),
        *((rf"^layer{n + 1}", f"resnet.encoder.stages.{n}.layers") for n in range(4)),
        *((rf"(conv|bn){n + 1}", rf"layer.{n}.\1") for n in range(2)),
        (r"downsample\.0", "shortcut.conv"),
        (r"downsample\.1", "shortcut.bn"),
        (r"\.conv\.", ".convolution."),
        (r"\.bn\.", ".normalization."),
        (r"^fc", "classifier.1"),
    )


def save_wrapped(net: nn.Sequential) -> None:
    state = net.state_dict()
    loss = {"criterion.weight": torch.ones(5)}
    save("plain", state)
    save("criterion", state | loss)
    save("centres", renamed(state, ("^fc", "head")) | {"criterion.weight": torch.ones(5, 8)})
    save("arcface", state | {"metric_fc.weight": torch.ones(5, 5)})
    save("int8", state | {"conv1.weight": torch.ones(16, 3, 7, 7, dtype=torch.int8)})
    save("encoder", renamed(state, ("^", "encoder.")))
    save("lightning", renamed(state, ("^", "net._orig_mod.")) | loss)
    save("head", renamed(state, ("^", "backbone."), (r"^backbone\.fc", "head")))
    save("dropout", renamed(state, ("^fc", "fc.1")))
    save("children", nn.Sequential(*net.children()).state_dict())
    save("double", {key: value.double() for key, value in state.items()})
    half = {key: value.half() for key, value in state.items()}
    save("half", half | {"bn1.num_batches_tracked": torch.tensor(1e5).half()})
    save("pooling", state | {"gem.p": torch.ones(1)})
    save("second_head", state | {"head2.weight": torch.ones(5, 5)})
    save("normalize", state | {"normalize.mean": torch.ones(3)})
    save("input_norm", state | {"input_norm.running_mean": torch.ones(3)})
    save("twins", renamed(state, ("^", "student.")) | renamed(state, ("^", "teacher.")))
    save("headless", {key: value for key, value in state.items() if not key.startswith("fc")})
    save("squeeze", state | {"layer1.0.se.fc1.weight": torch.ones(4, 16)})
    save("small_stem", state | {"conv1.weight": torch.ones(16, 3, 3, 3)})
    save("unlike", renamed(state, ("conv", "c"), ("bn", "n"), ("layer", "stage")))


def save_hub_folders(state: State) -> None:
    names = ["ant", "bee", "cat", "dog", "eel"]
    settings = {"input_size": [3, 32, 32], "crop_pct": 0.9, "interpolation": "bicubic"}
    settings |= {"mean": [0.5] * 3, "std": [0.25] * 3}
    timm = {"architecture": "resnet18", "label_names": names, "pretrained_cfg": settings}
    transformers = {"model_type": "resnet", "hidden_act": "relu", "layer_type": "bottleneck"}
    labels = {"id2label": dict(reversed(list(enumerate(names))))}
    processor = {"size": {"shortest_edge": 32}, "crop_pct": 0.74, "resample": 2}
    processor |= {"image_mean": [0.5] * 3, "image_std": [0.25] * 3}
    save("timm/model", state)
    save("transformers/model", as_transformers(state))
    Path("timm/config.json").write_text(json.dumps(timm))
    Path("transformers/config.json").write_text(json.dumps(transformers | labels))
    Path("transformers/preprocessor_config.json").write_text(json.dumps(processor))


class Trap:
    def __reduce__(self) -> tuple[object, ...]:
        return exec, ("open('trap-ran', 'w').close()",)


def save_pickles(net: nn.Module) -> None:
    optimizer = torch.optim.Adam(net.parameters(), lr=0)
    for parameter in net.parameters():
        parameter.grad = torch.zeros_like(parameter)
    optimizer.step()
    state = net.to(memory_format=torch.channels_last).state_dict()  # type: ignore[call-overload]
    extras = {"args": argparse.Namespace(lr=0.1), "best": np.float64(1), "trap": Trap()}
    torch.save({"optimizer": optimizer.state_dict(), "model": state} | extras, "run 1.pth")
    average = {key: 2 * value for key, value in state.items()}
    torch.save(({"ema": average, "net": state}, optimizer.state_dict()), "pair.pth")
    old = {"epoch": 3, "run": {"model_state_dict": state}, "loss": torch.tensor(0.5)}
    torch.save(old, "old.pt", _use_new_zipfile_serialization=False)


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    image = write_png(Path("image.png"), 40, 48)
    for i in range(8):
        write_png(Path("photos", ("cat", "dog")[i % 2], f"{i}.png"), 36 + 3 * i, 60 - 2 * i)
    nets = {
        "plain": resnet(),
        "group": resnet(norm=lambda channels: nn.GroupNorm(4, channels)),
        "binary": resnet(classes=1),
        "twelve": resnet(classes=12),
        "one_group": resnet(norm=lambda channels: nn.GroupNorm(1, channels)),
    }
    with torch.no_grad():
        for name, net in nets.items():
            save(name, net.state_dict())
            save_numbers(f"{name}.logits", net(image))
        save_numbers("plain.features", nets["plain"][:-1](image))
    save_wrapped(nets["plain"])
    save_hub_folders(nets["plain"].state_dict())
    save_pickles(nets["plain"])


if __name__ == "__main__":
    main()
