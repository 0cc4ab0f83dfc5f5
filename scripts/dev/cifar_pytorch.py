#!/usr/bin/env python3
"""The recipe of configs/cifar10-long.yaml in plain PyTorch, to set beside Cohort's score.

    scripts/dev/cifar_pytorch.py cifar10/train cifar10/test

It reads the folders of images that Cohort's data files are packed from, and draws other random
numbers for the initial weights, the order and the augmentation.
"""

import argparse

import torch
from benchmark_pytorch import make_model
from schedules import warmup_cosine
from torch import Tensor, nn
from torch.nn import functional
from torchvision.datasets import ImageFolder
from torchvision.transforms.functional import pil_to_tensor

SIZE, PADDING, BATCH, WARMUP_EPOCHS, EVAL_EVERY = 32, 4, 32, 0.5, 3
LR, MOMENTUM, WEIGHT_DECAY = 0.1, 0.9, 5e-4


def load(folder: str) -> tuple[Tensor, Tensor]:
    examples = ImageFolder(folder, pil_to_tensor)
    return torch.stack([image for image, _ in examples]), torch.tensor(examples.targets)


def crop_and_flip(images: Tensor) -> Tensor:
    crops = []
    for image in functional.pad(images, [PADDING] * 4):
        top, left = torch.randint(2 * PADDING + 1, (2,)).tolist()
        crop = image[:, top : top + SIZE, left : left + SIZE]
        crops.append(crop.flip(2) if torch.rand(()) < 0.5 else crop)
    return torch.stack(crops)


def make_resnet() -> nn.Module:
    model = make_model("resnet20")
    for module in model.modules():
        if isinstance(module, nn.Conv2d):
            nn.init.kaiming_normal_(module.weight, mode="fan_out", nonlinearity="relu")
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train")
    parser.add_argument("val")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--epochs", type=int, default=15)
    args = parser.parse_args()
    torch.manual_seed(args.seed)
    torch.set_flush_denormal(True)

    images, labels = load(args.train)
    val_images, val_labels = load(args.val)
    std, mean = torch.std_mean(images.float(), (0, 2, 3), keepdim=True)
    model = make_resnet()

    def logits(pixels: Tensor) -> Tensor:
        inputs = ((pixels - mean) / std).contiguous(memory_format=torch.channels_last)
        outputs: Tensor = model(inputs)
        return outputs

    steps_per_epoch = len(images) // BATCH
    warmup, steps = round(WARMUP_EPOCHS * steps_per_epoch), args.epochs * steps_per_epoch
    optimizer = torch.optim.SGD(
        model.parameters(), LR, MOMENTUM, weight_decay=WEIGHT_DECAY, fused=True
    )
    schedule = warmup_cosine(optimizer, warmup, steps)
    for epoch in range(1, args.epochs + 1):
        model.train()
        for batch in torch.randperm(len(images)).split(BATCH)[:steps_per_epoch]:
            optimizer.zero_grad()
            functional.cross_entropy(logits(crop_and_flip(images[batch])), labels[batch]).backward()
            optimizer.step()
            schedule.step()
        if epoch % EVAL_EVERY and epoch < args.epochs:
            continue
        model.eval()
        with torch.no_grad():
            scores = torch.cat([logits(part) for part in val_images.split(100)])
        loss = functional.cross_entropy(scores, val_labels)
        top1 = (scores.argmax(1) == val_labels).float().mean()
        print(f"epoch {epoch}  validation: loss {loss:.4f}  top-1 {top1:.2%}", flush=True)


if __name__ == "__main__":
    main()
