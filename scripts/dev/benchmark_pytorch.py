"""PyTorch's side of benchmark.py: one rank, which takes its turns when told to.

It warms up and prints its first step time. Then, for each number of steps that it reads from
standard input, it prints their median time and its peak memory, as a line of JSON.
"""

import argparse
import importlib
import json
import resource
import statistics
import sys
import time
from collections import OrderedDict
from collections.abc import Callable

import torch
import torch._inductor.config
import torchvision
from torch import Tensor, nn
from torch.nn import functional

UNET_LIBRARY = "segmentation_models_pytorch"
TIMM_FAMILIES = ("mobilenet", "efficientnet")


class PaddedShortcut(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        half = x.shape[1] // 2
        return functional.pad(x[:, :, ::2, ::2], (0, 0, 0, 0, half, half))


def cifar_resnet(depth: int, norm: Callable[[int], nn.Module]) -> nn.Module:
    """With Cohort's tensor names."""
    layers = OrderedDict(
        conv1=nn.Conv2d(3, 16, 3, padding=1, bias=False), bn1=norm(16), relu=nn.ReLU(inplace=True)
    )
    for stage, channels in enumerate((16, 32, 64), 1):
        blocks = []
        for block in range((depth - 2) // 6):
            stride = 2 if block == 0 and channels > 16 else 1
            shortcut = PaddedShortcut() if stride == 2 else None
            blocks.append(
                torchvision.models.resnet.BasicBlock(
                    channels // stride, channels, stride, shortcut, norm_layer=norm
                )
            )
        layers[f"layer{stage}"] = nn.Sequential(*blocks)
    layers.update(pool=nn.AdaptiveAvgPool2d(1), flatten=nn.Flatten(), fc=nn.Linear(64, 10))
    return nn.Sequential(layers)


def group_norm(channels: int) -> nn.Module:
    return nn.GroupNorm(min(32, channels // 2), channels)


def make_model(arch: str, norm: Callable[[int], nn.Module] = nn.BatchNorm2d) -> nn.Module:
    if arch in ("resnet8", "resnet20"):
        model = cifar_resnet(int(arch.removeprefix("resnet")), norm)
    elif arch.startswith(TIMM_FAMILIES):
        model = importlib.import_module("timm").create_model(arch)
    else:
        model = torchvision.models.get_model(arch, norm_layer=norm)
    return model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def make_unet(args: argparse.Namespace) -> nn.Module:
    library = importlib.import_module(UNET_LIBRARY)
    model: nn.Module = library.Unet(args.arch, encoder_weights=None, classes=args.classes)
    return model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def onnx_step(args: argparse.Namespace, images: Tensor) -> Callable[[], object]:
    import onnxruntime  # only here, so that it is not counted in PyTorch's memory

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = args.threads
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    session = onnxruntime.InferenceSession(args.onnx, options)
    inputs = {session.get_inputs()[0].name: images.contiguous().numpy()}
    return lambda: session.run(None, inputs)


def openvino_step(args: argparse.Namespace, images: Tensor) -> Callable[[], object]:
    # Importing its model converter, which is not needed here, would send usage statistics.
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
    import openvino

    core = openvino.Core()
    model = core.read_model(args.onnx)
    model.reshape(list(images.shape))  # fixed shapes are its fastest
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": args.threads,
        "INFERENCE_PRECISION_HINT": {"fp32": "f32", "bf16": "bf16"}[args.precision],
    }
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    request.set_input_tensor(openvino.Tensor(images.contiguous().numpy()))
    return lambda: request.infer(share_outputs=True)


def autocast(args: argparse.Namespace) -> torch.autocast:
    return torch.autocast("cpu", torch.bfloat16, enabled=args.precision == "bf16")


def inference_step(
    args: argparse.Namespace, model: nn.Module, images: Tensor
) -> Callable[[], object]:
    torch._inductor.config.freezing = True  # folds the norms, and packs the weights once
    model.eval()
    forward = torch.compile(model) if args.mode == "compiled" else model

    def step() -> None:
        with torch.no_grad(), autocast(args):
            forward(images)

    return step


def make_step(args: argparse.Namespace) -> Callable[[], object]:
    images = torch.randn(args.batch, 3, args.size, args.width).to(memory_format=torch.channels_last)
    if args.onnx:
        return (openvino_step if args.mode == "openvino" else onnx_step)(args, images)
    norm = group_norm if args.norm == "group" else nn.BatchNorm2d
    model = make_unet(args) if args.unet else make_model(args.arch, norm)
    if args.inference:
        return inference_step(args, model, images)
    optimizer = torch.optim.SGD(model.parameters(), 0.01, 0.9, weight_decay=1e-4, fused=True)
    if args.ranks > 1:
        torch.distributed.init_process_group(
            "gloo", f"file://{args.store}", rank=args.rank, world_size=args.ranks
        )
        model = nn.parallel.DistributedDataParallel(
            model, broadcast_buffers=False, gradient_as_bucket_view=True
        )
    forward = torch.compile(model) if args.mode == "compiled" else model
    labels = torch.randint(args.classes, images[:, 0].shape if args.unet else (args.batch,))

    def step() -> None:
        optimizer.zero_grad()
        with autocast(args):
            loss = functional.cross_entropy(forward(images), labels)
        loss.backward()
        optimizer.step()

    return step


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def take_turn(step: Callable[[], object], steps: int, idle_bytes: int) -> None:
    times = []
    for _ in range(steps):
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    result = {"seconds": statistics.median(times), "peak": peak_bytes(), "idle": idle_bytes}
    print(json.dumps(result), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("arch", "norm", "mode", "store"):
        parser.add_argument(f"--{name}", required=True)
    for name in ("size", "width", "classes", "batch", "threads", "rank", "ranks"):
        parser.add_argument(f"--{name}", type=int, required=True)
    parser.add_argument("--precision", choices=("fp32", "bf16"), default="fp32")
    parser.add_argument("--inference", action="store_true")
    parser.add_argument("--unet", action="store_true")
    parser.add_argument("--onnx", help="a model for the modes onnxruntime and openvino")
    args = parser.parse_args()
    torch.set_flush_denormal(True)
    torch.set_num_threads(args.threads)
    if args.unet:
        importlib.import_module(UNET_LIBRARY)  # as part of PyTorch's import
    if args.arch.startswith(TIMM_FAMILIES):
        importlib.import_module("timm")
    idle_bytes = peak_bytes()
    step = make_step(args)
    step()
    step()
    take_turn(step, 1, idle_bytes)
    for line in sys.stdin:
        take_turn(step, int(line), idle_bytes)


if __name__ == "__main__":
    main()
