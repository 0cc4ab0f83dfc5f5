#!/usr/bin/env python3
"""Puts the NEON products' inner loops through llvm-mca's model of a Neoverse V2 core.

It prints each tile's share of the peak, which is four FMLA or BFDOT a cycle. This is a model of the
core alone: it knows nothing of caches. Needs Debian's gcc-aarch64-linux-gnu and llvm-19.
"""

import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2] / "src"
SETS = {"fmla": [], "bfdot": ["-march=armv8.2-a+bf16", "-DBF16", "-DPAIRS"]}
PRODUCTS_A_CYCLE, ITERATIONS = 4, 200


def assembly(flags: list[str]) -> str:
    command = ["aarch64-linux-gnu-gcc", "-std=c11", "-O3", "-ffp-contract=fast", f"-I{SOURCE}"]
    command += ["-DKERNEL_SET=set", "-DVECTOR_BYTES=16", "-DNEON", "-fno-schedule-insns"]
    command += [*flags, "-S", "-o", "-"]
    text = subprocess.check_output(
        [*command, f"{SOURCE}/core/kernels/vector/kernel_set.c"], text=True
    )
    return re.sub(r"^(#|//|\s*\.p2align).*\n", "", text, flags=re.M)


def inner_loops(text: str) -> Iterator[str]:
    """From a label to a branch back to it, with at most one label between."""
    body = r"(?:\t.*\n)*?"
    loop = rf"^(?=((\.L\d+):\n{body}(?:\.L\d+:\n{body})??\t(?:b|cb)\w*\t.*\2\n))"
    for function in re.findall(r"^multiply_[.\w]*:$(.*?)\.cfi_endproc", text, re.M | re.S):
        yield from (found for found, _ in re.findall(loop, function, re.M))


def cycles(loop: str) -> float:
    command = ["llvm-mca-19", "-mtriple=aarch64", "-mcpu=neoverse-v2", f"-iterations={ITERATIONS}"]
    report = subprocess.check_output(command, input=loop, text=True)
    return int(re.findall(r"Total Cycles: +(\d+)", report)[0]) / ITERATIONS


def main() -> None:
    for instruction, flags in SETS.items():
        shares: dict[int, list[float]] = {}
        for loop in inner_loops(assembly(flags)):
            sums = re.findall(rf"\t{instruction}\s(v\d+)", loop)
            if sums:
                share = len(sums) / PRODUCTS_A_CYCLE / cycles(loop)
                shares.setdefault(len(set(sums)), []).append(share)
        for size, own in sorted(shares.items(), reverse=True):
            print(f"{instruction}, {size} sums, {len(own)} loops: {min(own):.0%} to {max(own):.0%}")


if __name__ == "__main__":
    main()
