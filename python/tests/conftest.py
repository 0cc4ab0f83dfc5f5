"""The tests run the programs in COHORT_BUILD, by default the checkout's build folder."""

import os
from pathlib import Path

import pytest
import torch

BUILD = Path(os.environ.get("COHORT_BUILD", Path(__file__).parents[2] / "build")).resolve()


@pytest.fixture(autouse=True)
def surroundings(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COHORT", str(BUILD / "cohort"))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    torch.set_num_threads(1)
    torch.manual_seed(0)
