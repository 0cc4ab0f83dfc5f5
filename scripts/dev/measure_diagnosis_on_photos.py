#!/usr/bin/env python3
"""Measures how often `cohort.diagnose` is right, on fine-tuned and hand-written PyTorch models.

PHOTOS has the folders train, val and test, with ten classes each, and HUB has timm's folders.
Each case's right verdicts follow from its construction and PyTorch's own scores, before Cohort sees
it. Models, scores and reports are kept in FOLDER and reused. The rules were tuned on seed 1.
"""

import argparse
import copy
import json
import zlib
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

import cohort
import photo_cases as cases
import torch
from photo_cases import CASES, Case, Photos

EXAMPLES = {"MobileNet": 1000, "CNN": 1000, "CNN1d": 1000, "ResNet": 500}
HARM = 3  # points; a fault that costs less may also be judged as no fault


@torch.no_grad()
def scores(model: Any, batches: Any, own_statistics: bool = False) -> dict[str, float]:
    model = copy.deepcopy(model).train(own_statistics)
    pairs = [(model(images).argmax(1), labels) for images, labels in batches]
    given, labels = map(torch.cat, zip(*pairs, strict=True))
    hits = 100.0 * (given == labels)
    recalls = torch.stack([hits[labels == label].mean() for label in labels.unique()])
    return {"top1": float(hits.mean()), "balanced": float(recalls.mean())}


def choose(points: float, low: float, high: float, under: str, over: str) -> list[str]:
    """Between the bounds, either is right."""
    return [under] * (points <= high) + [over] * (points >= low)


class Trial:
    def __init__(self, case: Case, seed: int, sets: list[Photos], options: Any) -> None:
        self.case, self.seed, self.sets, self.options = case, seed, sets, options
        training = case.training
        self.key = zlib.crc32(f"{training}{seed}".encode())
        torch.manual_seed(self.key)
        self.model = cases.build(training.net, options.hub)
        path = options.folder / f"{self.key}.pt"
        if not path.exists():
            torch.save(cases.train(training, self.model, sets[0]), path)
        torch.manual_seed(self.key)
        self.model.load_state_dict(torch.load(path)[case.momentum])
        cases.spoil_statistics(case, self.model, sets[0])
        self.train = cases.train_loader(training, sets[0])
        self.val = cases.loader(sets[1], training.size, case.val, batch_size=64)

    def kept(self, kind: str, compute: Callable[[], Any]) -> Any:
        name = f"{kind}-{self.seed}-{zlib.crc32(str(self.case).encode())}.json"
        path = self.options.folder / name
        if not path.exists():
            torch.manual_seed(self.key)
            path.write_text(json.dumps(compute()))
        return json.loads(path.read_text())

    def truth(self) -> Any:
        return self.kept("truth", self.find_truth)

    def find_truth(self) -> dict[str, Any]:
        case, training = self.case, self.case.training
        val = scores(self.model, self.val)["top1"]
        if case.fault in ("statistics", "shift"):
            sound = next(c for c in CASES if c.training == training and not c.fault)
            twin = Trial(sound, self.seed, self.sets, self.options).truth()
            is_faulty = twin["val"] - val >= HARM
            right = [case.fault] + ([] if is_faulty else twin["right"])
            return {"val": val, "right": right, "faulty": is_faulty}

        every = max(len(self.train) * training.batch // EXAMPLES[training.net], 1)
        batches = list(islice(self.train, 0, None, every))
        whole = zip(
            *(torch.cat(part).split(64) for part in zip(*batches, strict=True)), strict=True
        )
        fixed = scores(self.model, whole)
        own = scores(self.model, batches, own_statistics=True) if case.fault else fixed
        if max(own["balanced"], fixed["balanced"]) < 17:
            right = ["guessing"]
        elif case.fault == "batches":
            right = choose(own["top1"] - fixed["top1"], 2, 8, "small_batches", "batch_dependence")
        else:
            right = choose(fixed["top1"] - val, 5, 10, "healthy", "overfitting")
        return {"val": val, "right": right, "faulty": bool(case.fault), "own": own, "fixed": fixed}

    def diagnose(self) -> dict[str, Any]:
        examples = EXAMPLES[self.case.training.net]
        report = cohort.diagnose(self.model, self.train, self.val, examples=examples)
        repaired = copy.deepcopy(self.model)
        repaired.load_state_dict(report.repaired or self.model.state_dict())
        after = scores(repaired, self.val)["top1"] if report.repaired else None
        return {"verdict": report.verdict, "after": after, "details": report.details}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in "photos", "hub", "folder":
        parser.add_argument(name, type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[2])
    parser.add_argument("--train-only", action="store_true", help="only fill the folder")
    options = parser.parse_args()
    torch.set_num_threads(1)
    options.folder.mkdir(parents=True, exist_ok=True)
    photos = options.photos
    sets = [cases.read_photos(photos / "train"), cases.read_photos(photos / "val", photos / "test")]

    results = []
    print(
        "| Seed | Model | Case | Right | Given | Top-1 | Repaired |\n|---|---|---|---|---|--:|--:|"
    )
    for seed in options.seeds:
        for case in CASES:
            trial = Trial(case, seed, sets, options)
            one = trial.truth()
            if options.train_only:
                continue
            one |= trial.kept("report", trial.diagnose)
            results.append(one)
            cells = [str(seed), case.training.net, case.name, " or ".join(one["right"])]
            cells += [one["verdict"], f"{one['val']:.1f}"]
            cells += ["" if one["after"] is None else f"{one['after']:.1f}"]
            print(f"| {' | '.join(cells)} |", flush=True)
    missed = sum(one["faulty"] and one["verdict"] == "healthy" for one in results)
    gains = [one["after"] - one["val"] for one in results if one["after"] is not None]
    print(
        f"\n{sum(one['verdict'] in one['right'] for one in results)} of {len(results)} right. "
        f"Faulty, but called healthy: {missed}. "
        f"Repairs that lowered the score: {sum(gain < 0 for gain in gains)} of {len(gains)}."
    )


if __name__ == "__main__":
    main()
