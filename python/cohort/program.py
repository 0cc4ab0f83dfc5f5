"""Runs the program `cohort`."""

import os
import shutil
import subprocess
from pathlib import Path

from .errors import ProgramError

# A launcher's variables would make the program wait for ranks that are running Python.
LAUNCHER_PREFIXES = ("OMPI_COMM_WORLD_", "PMI_", "PMIX_", "SLURM_STEP")


def find_program() -> str:
    name = os.environ.get("COHORT") or "cohort"
    path = shutil.which(name)
    if not path:
        raise ProgramError(f"cannot run {name}; put `cohort` on the PATH, or its path in COHORT")
    return os.path.abspath(path)


def run(program: str, folder: Path, *arguments: str) -> str:
    """Returns what it prints."""
    done = subprocess.run(
        [program, *arguments],
        cwd=folder,
        env={k: v for k, v in os.environ.items() if not k.startswith(LAUNCHER_PREFIXES)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode:
        raise ProgramError(done.stderr.strip() or f"{program} ended with status {done.returncode}")
    return done.stdout
