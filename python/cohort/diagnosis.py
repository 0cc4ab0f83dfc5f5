"""Has Cohort diagnose a model on the batches of its own loaders."""

import json
import math
import shlex
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from torch import Tensor, distributed, nn

from .borrowing import keeping_random_state
from .describing import Description, describe
from .errors import UnsupportedModel
from .loaders import Batches, Labels, write_list
from .program import find_program, run
from .report import Report, stores_statistics
from .saving import class_count, write_folder
from .tensor_files import read_safetensors

USUAL_EXAMPLES, USUAL_WHOLE_IMAGES = 2000, 100


def labels_of(model: Description, task: str | None, ignore_index: int | None) -> Labels:
    masks, classes = model.output.dim() == 4, class_count(model)
    if task not in (None, "multilabel", "regress") or (task and masks):
        raise ValueError('task may be "multilabel" or "regress", for a model that gives N×K')
    if task:
        return Labels(task, model.output.shape[1])
    usual = [-100, 255] if masks and classes <= 255 else [-100]
    ignored = usual if ignore_index is None else [ignore_index]
    return Labels("segment" if masks else "classify", classes, ignored)


def norm_batch_of(model: nn.Module, batch_size: int) -> int:
    """The examples that shared statistics, if the model trained as it is wrapped now."""
    if isinstance(model, nn.DataParallel) and model.device_ids:
        return math.ceil(batch_size / len(model.device_ids))
    is_synced = any(isinstance(module, nn.SyncBatchNorm) for module in model.modules())
    if is_synced and distributed.is_available() and distributed.is_initialized():
        return batch_size * distributed.get_world_size()
    return batch_size


def size_keys(sizes: dict[str, set[tuple[int, ...]]], masks: bool) -> list[str]:
    """A classifier is scored at the validation images' size. With masks, whole images are scored.
    Either way, `precise` statistics are measured at one size, that of training."""
    if masks:
        return [f"data.size={[min(sides) for sides in zip(*sizes['train'], strict=True)]}"]
    for key, found in sizes.items():
        if len(found) > 1:
            raise ValueError(f"{key}_loader gives images of several sizes; resize them to one")
    train, val = (list(min(sizes.get(key, sizes["train"]))) for key in ("train", "val"))
    keys = [f"data.size={train}", f"data.val_resize={val}", f"data.val_size={val}"]
    return keys if train != val else []


def repair(
    program: str, folder: Path, findings: list[dict[str, Any]], model: nn.Module
) -> dict[str, Tensor] | None:
    """The model's state dict with the statistics that the verdict's remedy stores, if any."""
    for remedy in filter(stores_statistics, findings[0]["remedies"] if findings else []):
        run(program, folder, *shlex.split(remedy["command"])[1:])
        run(program, folder, "export", remedy["result"], "repaired.safetensors")
        measured = read_safetensors(folder / "repaired.safetensors")
        state = model.state_dict()
        for name, own in state.items():
            is_statistic = name.endswith((".running_mean", ".running_var"))
            state[name] = measured[name].to(own) if is_statistic else own.clone()
        return state
    return None


def diagnose(
    model: nn.Module,
    train_loader: Iterable[Any],
    val_loader: Iterable[Any] | None = None,
    *,
    task: Literal["multilabel", "regress"] | None = None,
    examples: int | None = None,
    norm_batch: int | None = None,
    ignore_index: int | None = None,
) -> Report:
    """Finds out why a model trains well and evaluates badly. The model stays as it is.

    The loaders give (images, labels) or (images, masks), or dicts of them, as the model takes them.
    If the labels are N×K tags or numbers, say so in `task`.
    `examples` bounds what is taken from each: 2,000, or 100 with masks. `norm_batch` is the number
    of examples that shared statistics in training, by default the train loader's batch size.
    `ignore_index` is the loss's: by default -100, and in masks also 255 unless that is a class.
    """
    program = find_program()
    with TemporaryDirectory(prefix="cohort-") as name, keeping_random_state():
        folder = Path(name)
        batches = Batches(train_loader, "train_loader")
        described = describe(model, batches.example, training=False)
        kind = labels_of(described, task, ignore_index)
        masks = kind.task == "segment"
        examples = examples or (USUAL_WHOLE_IMAGES if masks else USUAL_EXAMPLES)

        sets = {"train": batches.sample(examples, whole_batches=True)}
        if val_loader is not None:
            sets["val"] = Batches(val_loader, "val_loader").sample(examples, whole_batches=False)
        written = {key: write_list(folder / f"{key}.csv", sets[key], kind) for key in sets}
        sizes = {key: one.sizes for key, one in written.items()}
        if described.size_dependence and len(set.union(*sizes.values())) > 1:
            raise UnsupportedModel(f"{described.size_dependence}, and the loaders give several")
        norm_batch = norm_batch or norm_batch_of(model, written["train"].batch_size)

        # The batches are normalised already.
        write_folder(folder / "model", described, {"mean": [0], "std": [1], "classes": kind.names})
        arguments = [f"data.{key}={key}.csv" for key in sets]
        arguments += [f"model.task={kind.task}", "data.order=sequential"]
        arguments += ["data.ignore_label=-1"] if masks else []
        arguments += size_keys(sizes, masks)
        arguments += [f"batch.per_device={norm_batch}", f"eval.norm_batch={norm_batch}"]
        printed = run(
            program, folder, "diagnose", "model", "--json", f"--examples={examples}", *arguments
        )
        details = json.loads(printed)
        return Report(details, repair(program, folder, details["findings"], model))
