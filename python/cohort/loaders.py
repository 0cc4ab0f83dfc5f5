"""Takes a sample of a loader's batches, and writes it as a list of images that Cohort reads."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset

from .recorder import tensors_in
from .tensor_files import as_tiff

IMAGE_KEYS = ("image", "images", "img", "pixel_values", "input", "inputs", "x")
LABEL_KEYS = ("label", "labels", "target", "targets", "mask", "masks", "y")
OTHER_TASKS = 'for tags give task="multilabel", and for numbers task="regress"'


def images_and_labels(batch: Any, masks: bool | None = None) -> tuple[Tensor, Tensor]:
    """`masks` says which to take from a dict that has both masks and labels."""
    if isinstance(batch, Mapping):
        images = [batch[key] for key in IMAGE_KEYS if key in batch]
        labels = [batch[key] for key in LABEL_KEYS if key in batch]
        labels.sort(key=lambda one: (isinstance(one, Tensor) and one.dim() > 2) != masks)
        batch = [images[0], labels[0]] if images and labels else tensors_in(batch)
        batch = batch if len(batch) == 2 else None
    if isinstance(batch, list | tuple) and len(batch) >= 2:
        first, second = batch[:2]
        if isinstance(first, Tensor) and first.dim() == 4:
            return first.detach().cpu(), torch.as_tensor(second).detach().cpu()
    raise ValueError(
        "a loader must give (images, labels), or a dict with `image` and `label` or `mask`, "
        "where the images are a tensor of N×C×H×W"
    )


def evenly(items: Sequence[Any], wanted: int) -> list[Any]:
    wanted = min(wanted, len(items))
    return [items[i * len(items) // wanted] for i in range(wanted)]


class Batches:
    """A loader, which may be one that can be read only once."""

    def __init__(self, loader: Any, name: str) -> None:
        self.loader = loader
        self.is_indexed = (
            getattr(type(loader), "__iter__", None) is DataLoader.__iter__
            and not isinstance(loader.dataset, IterableDataset)
            and isinstance(loader.batch_sampler, Sized)
        )
        stream = self.load(islice(loader.batch_sampler, 1)) if self.is_indexed else iter(loader)
        first = list(islice(stream, 1))
        if not first:
            raise ValueError(f"{name} gives no batch")
        self.example = images_and_labels(first[0])[0]
        self.stream = chain(first, stream)

    def load(self, batches: Iterable[Iterable[Any]]) -> Iterator[Any]:
        loader = self.loader
        yield from DataLoader(
            loader.dataset,
            batch_sampler=[list(indices) for indices in batches],
            collate_fn=loader.collate_fn,
            num_workers=loader.num_workers,
            worker_init_fn=loader.worker_init_fn,
            multiprocessing_context=loader.multiprocessing_context,
        )

    def sample(self, examples: int, whole_batches: bool) -> Iterator[Any]:
        """From all over the loader, since its start may hold only the first classes."""
        size = len(self.example)
        wanted = math.ceil(examples / size)
        if self.is_indexed and whole_batches:
            return self.load(evenly(list(self.loader.batch_sampler), wanted))
        if self.is_indexed:
            chosen = evenly(list(chain(*self.loader.batch_sampler)), examples)
            return self.load(chosen[i : i + size] for i in range(0, len(chosen), size))
        try:
            positions = set(evenly(range(len(self.loader)), wanted))
        except TypeError:  # it has no length, and may never end
            return islice(self.stream, wanted)
        passing = islice(self.stream, max(positions) + 1)
        return (batch for i, batch in enumerate(passing) if i in positions)


def class_numbers(labels: Tensor, images: Tensor, masks: bool) -> Tensor:
    """N, or N×H×W. One-hot and mixed labels become their largest class."""
    shape = (len(images), *images.shape[2:]) if masks else (len(images),)
    if labels.dim() == len(shape) + 1 and labels.shape[1] > 1:
        if not torch.allclose(labels.sum(1).float(), torch.ones(()), atol=0.01):
            raise ValueError(
                f"a loader gives several labels for an image or a pixel; {OTHER_TASKS}"
            )
        labels = labels.argmax(1)
    if labels.numel() != math.prod(shape):
        raise ValueError(
            f"the model's output needs labels of the shape {list(shape)}, but a loader gives "
            f"{list(labels.shape)}"
        )
    if not torch.equal(labels.long().to(labels.dtype), labels):
        raise ValueError(f"a loader gives fractions, not classes; {OTHER_TASKS}")
    return labels.long().reshape(shape)


@dataclass
class Labels:
    """What a model's labels are, and how a list holds them."""

    task: str  # as model.task
    count: int  # of classes, tags or numbers
    ignored: Sequence[int] = ()  # in masks, these all become -1

    @property
    def columns(self) -> list[str]:
        single = {"classify": ["label"], "segment": ["mask"]}
        return single.get(self.task) or [f"output{i}" for i in range(self.count)]

    @property
    def names(self) -> list[str]:
        has_classes = self.task in ("classify", "segment")
        return [str(i) for i in range(self.count)] if has_classes else self.columns

    def rows(self, labels: Tensor, images: Tensor) -> Tensor:
        """For each image its mask, or its cells."""
        if self.task in ("multilabel", "regress"):
            if labels.numel() != len(images) * self.count:
                shape = list(labels.shape)
                raise ValueError(f"the model has {self.count} outputs, but the labels are {shape}")
            cells = labels.reshape(len(images), -1).double()
            return cells.round().long() if self.task == "multilabel" else cells
        labels = class_numbers(labels, images, self.task == "segment")
        is_ignored = torch.isin(labels, torch.tensor(self.ignored, dtype=torch.long))
        wrong = labels[((labels < 0) | (labels >= self.count)) & ~is_ignored]
        if len(wrong):
            raise ValueError(
                f"a loader gives the label {int(wrong[0])}, but the model has {self.count} "
                "classes; give ignore_index if that label is to be left out"
            )
        return labels.masked_fill(is_ignored, -1).unsqueeze(1)


@dataclass
class Written:
    batch_size: int = 0
    sizes: set[tuple[int, ...]] = field(default_factory=set)


def write_list(path: Path, batches: Iterable[Any], kind: Labels) -> Written:
    folder = path.with_suffix("")
    folder.mkdir()
    lines, written = [["path", *kind.columns]], Written()

    def write_image(ending: str, image: Tensor) -> str:
        name = f"{len(lines)}{ending}.tif"
        (folder / name).write_bytes(as_tiff(image))
        return f"{folder.name}/{name}"

    for batch in batches:
        images, labels = images_and_labels(batch, kind.task == "segment")
        written.batch_size = max(written.batch_size, len(images))
        written.sizes.add(tuple(images.shape[2:]))
        for image, row in zip(images, kind.rows(labels, images), strict=True):
            if kind.task == "segment":
                lines.append([write_image("", image), write_image("-mask", row)])
            elif kind.task != "classify" or row[0] >= 0:
                lines.append([write_image("", image), *map(str, row.tolist())])
    path.write_text("".join(",".join(cells) + "\n" for cells in lines))
    return written
