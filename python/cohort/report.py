"""A diagnosis, in the words of a PyTorch user."""

import re
import textwrap
from dataclasses import dataclass
from typing import Any

from torch import Tensor

LARGER_NORM_BATCH = (
    "Train or fine-tune again on shuffled batches of 16 or more for each GPU. With fewer, use "
    "nn.SyncBatchNorm.convert_sync_batchnorm(model) under DistributedDataParallel; or keep "
    "pretrained BatchNorm layers in eval(); or, from scratch, use nn.GroupNorm."
)
ADVICE = {
    "batch_dependence": LARGER_NORM_BATCH,
    "small_batches": LARGER_NORM_BATCH,
    "statistics": "To keep it from happening again, save the whole state_dict(), and choose a "
    "momentum that averages over some dozens of batches.",
    "shift": "Compare the two loaders' transforms first: Normalize, the size and RGB or BGR.",
}
HEALTHY = "The model has learnt, and does about as well on val_loader as on train_loader."
REPAIR = "To take the new statistics: model.load_state_dict(report.repaired)"

# The program's findings speak of its own keys and flags.
WORDING = {
    r"data\.mean(,| and) data\.std": "Normalize",
    r"'?data\.resize=([\w\[\],]+)'?": r"Resize(\1)",
    r"'?data\.size=([\w\[\],]+)'?": r"CenterCrop(\1)",
    r", data\.resize and data\.size": " and the images' size",
    r"add data\.val=PATH": "give a val_loader",
    r"raise --examples": "raise `examples`",
    # The package has checked the net, and has the model's own input.
    r" If they are the ones that you gave, then its net .*?\.": "",
    r" (Such statistics cannot confirm|Nothing points to another).*?on that data\.": "",
    r", and Cohort reads RGB\..*?again\.": ", while the loaders give RGB, or the reverse.",
}

HEADLINES = {"miou": "mIoU", "map": "mAP", "mae": "MAE", "top1": "top-1"}
MEANINGS = {
    "running": "the stored ones, as in model.eval()",
    "precise": "measured again on train_loader",
    "batch": "each batch's own, as in model.train()",
    "adapt": "measured on the scored data",
    "reset": "mean 0 and variance 1",
}


def stores_statistics(remedy: dict[str, Any]) -> bool:
    """With eval.stats=batch, `recalibrate` switches to InstanceNorm instead."""
    command: str = remedy["command"]
    return command.startswith("cohort recalibrate") and "eval.stats=batch" not in command


def paragraphs(finding: dict[str, Any]) -> list[str]:
    text = finding["text"]
    for pattern, replacement in WORDING.items():
        text = re.sub(pattern, replacement, text)
    advice = [ADVICE[finding["verdict"]]] if finding["verdict"] in ADVICE else []
    if any("eval.stats=batch" in remedy["command"] for remedy in finding["remedies"]):
        advice.append(
            "Or keep the weights, and replace each BatchNorm2d by InstanceNorm2d(affine=True), "
            "which is the same on one example. That gives the `batch` scores below."
        )
    return [text, *advice]


def tables(details: dict[str, Any]) -> list[str]:
    sets, ladder = details["scores"], details["by_norm_batch"]
    field = next(field for field in HEADLINES if field in sets["train"]["running"])
    score = HEADLINES[field]

    def cell(scores: dict[str, float | None]) -> str:
        value = scores.get(field)
        if value is None:
            return f"{'-':>8}"
        return f" {value:7.3g}" if field == "mae" else f"{value:7.1f}%"

    lines = [f"{score + ' by statistics':20}" + "".join(f"{name:>8}" for name in sets)]
    for kind in sets["train"]:
        cells = "".join(cell(kinds[kind]) for kinds in sets.values())
        lines.append(f"{kind:20}{cells}   {MEANINGS[kind] if ladder else ''}".rstrip())
    lines.append(f"{'examples':20}" + "".join(f"{s['running']['count']:8}" for s in sets.values()))
    if ladder:
        lines += [
            "",
            "On train_loader's images, shuffled, with each batch's own statistics:",
            f"{'norm batch':20}" + "".join(f"{rung['norm_batch']:8}" for rung in ladder),
            f"{score:20}" + "".join(map(cell, ladder)),
        ]
    return lines


@dataclass(frozen=True, repr=False)
class Report:
    details: dict[str, Any]  # what `cohort diagnose --json` prints
    repaired: dict[str, Tensor] | None  # a state dict, if the repair is new statistics

    @property
    def verdict(self) -> str:
        return str(self.details["verdict"])

    def __repr__(self) -> str:
        lines = [] if self.details["findings"] else [f"verdict: {self.verdict}", HEALTHY, ""]
        for i, finding in enumerate(self.details["findings"]):
            lines.append(f"{'also' if i else 'verdict'}: {finding['verdict']}")
            lines += [textwrap.fill(paragraph, 100) for paragraph in paragraphs(finding)]
            lines += [REPAIR, ""] if self.repaired and not i else [""]
        return "\n".join(lines + tables(self.details))
