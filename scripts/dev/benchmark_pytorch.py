"""PyTorch's side of benchmark.py: one rank, which takes its turns when told to.

It warms up and prints its first step time. Then, for each number of steps that it reads from
standard input, it prints their median time and its peak memory, as a line of JSON.
"""

import argparse
import json
import resource
import statistics
import sys
import time
from collections.abc import Callable

import torch
import torchvision
from torch import Tensor, nn
from torch.nn import functional


class PaddedShortcut(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        half = x.shape[1] // 2
        return functional.pad(x[:, :, ::2, ::2], (0, 0, 0, 0, half, half))


def cifar_resnet(depth: int, norm: Callable[[int], nn.Module]) -> nn.Module:
    layers = [nn.Conv2d(3, 16, 3, padding=1, bias=False), norm(16), nn.ReLU(inplace=True)]
    for channels in (16, 32, 64):
        for block in range((depth - 2) // 6):
            stride = 2 if block == 0 and channels > 16 else 1
            shortcut = PaddedShortcut() if stride == 2 else None
            layers.append(
                torchvision.models.resnet.BasicBlock(
                    channels // stride, channels, stride, shortcut, norm_layer=norm
                )
            )
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10))


def group_norm(channels: int) -> nn.Module:
    return nn.GroupNorm(min(32, channels // 2), channels)


def make_step(args: argparse.Namespace) -> Callable[[], None]:
    norm = group_norm if args.norm == "group" else nn.BatchNorm2d
    if args.classes == 10:
        model = cifar_resnet(int(args.arch.removeprefix("resnet")), norm)
    else:
        model = torchvision.models.get_model(args.arch, norm_layer=norm)
    model = model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizer = torch.optim.SGD(model.parameters(), 0.01, 0.9, weight_decay=1e-4, fused=True)
    if args.ranks > 1:
        torch.distributed.init_process_group(
            "gloo", f"file://{args.store}", rank=args.rank, world_size=args.ranks
        )
        model = nn.parallel.DistributedDataParallel(
            model, broadcast_buffers=False, gradient_as_bucket_view=True
        )
    forward = torch.compile(model) if args.mode == "compiled" else model
    images = torch.randn(args.batch, 3, args.size, args.size).to(memory_format=torch.channels_last)
    labels = torch.randint(args.classes, (args.batch,))

    def step() -> None:
        optimizer.zero_grad()
        functional.cross_entropy(forward(images), labels).backward()
        optimizer.step()

    return step


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def take_turn(step: Callable[[], None], steps: int, idle_bytes: int) -> None:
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
    for name in ("size", "classes", "batch", "threads", "rank", "ranks"):
        parser.add_argument(f"--{name}", type=int, required=True)
    args = parser.parse_args()
    torch.set_flush_denormal(True)
    torch.set_num_threads(args.threads)
    idle_bytes = peak_bytes()
    step = make_step(args)
    step()
    step()
    take_turn(step, 1, idle_bytes)
    for line in sys.stdin:
        take_turn(step, int(line), idle_bytes)


if __name__ == "__main__":
    main()
