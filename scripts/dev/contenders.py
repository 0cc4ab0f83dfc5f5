"""What the timing scripts share: starting Cohort and its peers, taking turns, printing tables."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
CORES = sorted(os.sched_getaffinity(0))
# glibc keeps freed memory, on huge pages, so that PyTorch does not fault it in again each step.
KEEP_MEMORY = {
    "GLIBC_TUNABLES": "glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=68719476736"
    ":glibc.malloc.hugetlb=1"
}

Turn = Callable[[], dict[str, Any]]


@dataclass(frozen=True)
class Hosts:
    """The two test hosts of hosts.sh."""

    agent: str  # runs a command on one of them, as ssh would
    addresses: tuple[str, ...]


@dataclass(frozen=True)
class Work:
    arch: str = "resnet20"
    size: int = 32
    batch: int = 32  # on each device
    norm: str = "batch"
    threads: int = 1
    ranks: int = 1
    devices: int = 0  # 0: one a rank
    keys: tuple[str, ...] = ()
    precision: str = "fp32"
    inference: bool = False
    cores: tuple[int, ...] = ()  # by default the first, one for each thread
    hosts: Hosts | None = None  # each has a rank, and a core of its own
    unet: bool = False  # on `arch`, with CamVid's 11 classes and sides of 3:4

    @property
    def width(self) -> int:
        return self.size * 4 // 3 if self.unet else self.size

    @property
    def classes(self) -> int:
        return 11 if self.unet else 10 if self.arch in ("resnet8", "resnet20") else 1000

    @property
    def images(self) -> int:
        return self.batch * (self.devices or self.ranks)

    def pinned(self, command: list[str], rank: int = 0) -> list[str]:
        cores = [CORES[rank]] if self.hosts else self.cores or CORES[: self.threads * self.ranks]
        return ["taskset", "-c", ",".join(map(str, cores)), *command]


def add_common_flags(parser: argparse.ArgumentParser, rounds: int) -> None:
    parser.add_argument("--cohort", default=str(HERE.parents[1] / "build/cohort"))
    parser.add_argument("--rounds", type=int, default=rounds)
    parser.add_argument("--seconds", type=float, default=0.5, help="of a turn")


def config_of(work: Work) -> list[str]:
    settings = {
        "model.arch": work.arch,
        "model.classes": work.classes,
        "norm.type": work.norm,
        "batch.per_device": work.batch,
        "batch.devices": work.devices or work.ranks,
        "optim.lr": 1e-6 if work.norm == "frozen" else 0.01,  # untrained statistics are unstable
        "run.threads": work.threads,
    }
    if work.unet:
        settings |= {"model.decoder": "unet", "data.synthetic.classes": work.classes}
    if work.precision != "fp32":
        settings["run.precision"] = work.precision
    if not any(key.startswith("data.train=") for key in work.keys):
        settings["data.train"] = "synthetic"
        settings["data.synthetic.size"] = f"[{work.size},{work.width}]"
        settings["data.synthetic.examples"] = work.images * (1 if work.size > 64 else 8)
    return [os.devnull, *(f"{key}={value}" for key, value in settings.items()), *work.keys]


def launched(work: Work, command: list[str]) -> list[str]:
    mpirun = ["mpirun", "--allow-run-as-root"]
    if not work.hosts:
        return work.pinned(
            [*mpirun, "-np", str(work.ranks), *command] if work.ranks > 1 else command
        )
    agent, (first, second) = work.hosts.agent, work.hosts.addresses
    mpirun += ["--bind-to", "none", "--mca", "btl", "tcp,self", "--mca", "plm_rsh_agent", agent]
    mpirun += ["-np", "1", "-H", first, *work.pinned(command, 0), ":"]
    return [agent, first, *mpirun, "-np", "1", "-H", second, *work.pinned(command, 1)]


def output_of(command: list[str]) -> str:
    """Shows the command's notices only if it fails, as every turn would repeat them."""
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(command)}\n{done.stderr}")
    return done.stdout


def cohort(args: argparse.Namespace, work: Work, seconds: float | None = None) -> Turn:
    command = [args.cohort, "bench", *config_of(work), "--json"]
    command += [f"--seconds={seconds or args.seconds}", *["--inference"] * work.inference]

    def turn() -> dict[str, Any]:
        result = json.loads(output_of(launched(work, command)))
        return {
            "seconds": result["median_step_seconds"],
            "peak": result["peak_memory_bytes"],
            "gflop": result["gflops"] * result["step_seconds"],
            "isa": result["isa"],
            "phases": result["phase_seconds"],
        }

    return turn


@contextmanager
def pytorch(
    args: argparse.Namespace, work: Work, mode: str, env: dict[str, str], *more: str
) -> Iterator[Turn]:
    with ExitStack() as stack:
        store = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "store"
        command = [sys.executable, str(HERE / "benchmark_pytorch.py"), f"--mode={mode}", *more]
        for name in ("arch", "norm", "size", "classes", "batch", "threads", "ranks", "precision"):
            command.append(f"--{name}={getattr(work, name)}")
        command += [f"--store={store}", f"--width={work.width}"]
        command += [*["--inference"] * work.inference, *["--unet"] * work.unet]

        def start(rank: int) -> subprocess.Popen[str]:
            on_host = [work.hosts.agent, work.hosts.addresses[rank]] if work.hosts else []
            return subprocess.Popen(
                [*on_host, *work.pinned([*command, f"--rank={rank}"], rank)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                env={**os.environ, "GLOO_SOCKET_IFNAME": "wire" if work.hosts else "lo", **env},
            )

        ranks = [stack.enter_context(start(rank)) for rank in range(work.ranks)]

        def result() -> dict[str, Any]:
            lines = [rank.stdout.readline() for rank in ranks if rank.stdout]
            return dict(json.loads(lines[0]))

        steps = max(1, round(args.seconds / result()["seconds"]))

        def turn() -> dict[str, Any]:
            for rank in ranks:
                print(steps, file=rank.stdin, flush=True)
            return result()

        yield turn


@contextmanager
def onnx_runners(args: argparse.Namespace, work: Work, *modes: str) -> Iterator[list[Turn]]:
    """They run Cohort's own export, which is float32. OpenVINO converts it for bf16."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        keys = ("train.steps=1", "optim.lr=0", f"run.dir={folder}/run")
        output_of([args.cohort, "train", *config_of(replace(work, batch=2)), *keys])
        output_of([args.cohort, "export", f"{folder}/run/checkpoint.h5", f"{folder}/model.onnx"])
        model = f"--onnx={folder}/model.onnx"
        yield [stack.enter_context(pytorch(args, work, mode, KEEP_MEMORY, model)) for mode in modes]


def repeats(speeds: list[list[float]]) -> bool:
    """Whether the earlier and the later half of the rounds give the same ratios, within 5%."""
    half = len(speeds) // 2
    for other in range(1, len(speeds[0])):
        ratios = [own[other] / own[0] for own in speeds]
        if abs(statistics.median(ratios[:half]) / statistics.median(ratios[half:]) - 1) > 0.05:
            return False
    return True


def take_turns(rounds: int, contenders: list[tuple[Work, Turn]]) -> list[list[float]]:
    """Each contender's images a second, in each round. If the result does not repeat, there are
    up to four times as many rounds."""
    speeds: list[list[float]] = []
    while len(speeds) < rounds or (1 < len(speeds) < 4 * rounds and not repeats(speeds)):
        speeds.append([work.images / turn()["seconds"] for work, turn in contenders])
    if len(speeds) > 1 and not repeats(speeds):
        print("The next row did not repeat within 5%: is the machine busy?", file=sys.stderr)
    return [list(own) for own in zip(*speeds, strict=True)]


def backward_seconds(phases: dict[str, float]) -> float:
    """Backward has two of a layer's three products."""
    return 2 / 3 * (phases["convolutions"] + phases["norms"])


def speed_text(speeds: list[float]) -> str:
    speed = statistics.median(speeds)
    return f"{speed:.{0 if speed >= 100 else 1 if speed >= 10 else 2}f}"


def ratio_text(speeds: list[float], others: list[float]) -> str:
    ratios = sorted(speed / other for speed, other in zip(speeds, others, strict=True))
    return f"**{statistics.median(ratios):.2f}** ({ratios[0]:.2f}–{ratios[-1]:.2f})"


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row("---", *["--:"] * (len(cells) - 1))
