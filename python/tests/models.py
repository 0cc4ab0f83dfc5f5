"""Small versions of the models that people have, from their own libraries where those allow it."""

from collections.abc import Callable
from functools import partial

import segmentation_models_pytorch as smp
import timm
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision import models
from torchvision.models import convnext, efficientnet, mobilenetv3, regnet, resnet, vgg

CLASSES = 5


def narrow_resnet() -> nn.Module:
    return timm.create_model(
        "resnet10t", channels=(8, 12, 16, 24), stem_width=8, num_classes=CLASSES
    )


def cifar_resnet() -> nn.Module:
    model = resnet.ResNet(resnet.BasicBlock, [1, 1, 1, 1])
    model.conv1, model.maxpool = nn.Conv2d(3, 64, 3, 1, 1, bias=False), nn.Identity()
    model.layer3, model.layer4, model.fc = nn.Identity(), nn.Identity(), nn.Linear(128, CLASSES)
    return model


def resnet_with_head() -> nn.Module:
    model = narrow_resnet()
    model.fc = nn.Sequential(
        *(nn.Linear(24, 16), nn.BatchNorm1d(16), nn.ReLU(inplace=True), nn.Dropout(0.3)),
        *(nn.Linear(16, CLASSES), nn.LogSoftmax(1)),
    )
    return model


class ConcatPoolHead(nn.Module):
    """As fastai builds it."""

    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(*list(narrow_resnet().children())[:-2])
        self.head = nn.Sequential(nn.Flatten(), nn.BatchNorm1d(48), nn.Linear(48, CLASSES, False))

    def forward(self, x: Tensor) -> Tensor:
        x = self.body(x)
        return self.head(torch.cat([F.adaptive_max_pool2d(x, 1), F.adaptive_avg_pool2d(x, 1)], 1))


def mobilenet_v3() -> nn.Module:
    block = partial(mobilenetv3.InvertedResidualConfig, dilation=1, width_mult=1)
    blocks = [
        block(16, 3, 16, 16, True, "RE", 2),
        block(16, 5, 40, 24, True, "HS", 2),
        block(24, 3, 48, 24, False, "HS", 1),
    ]
    return models.MobileNetV3(blocks, 32, CLASSES)


def efficient_net() -> nn.Module:
    blocks = [
        efficientnet.MBConvConfig(1, 3, 1, 16, 8, 1),
        efficientnet.FusedMBConvConfig(2, 3, 2, 8, 16, 2),
        efficientnet.MBConvConfig(4, 5, 2, 16, 24, 2),
    ]
    return models.EfficientNet(blocks, 0.2, num_classes=CLASSES)


def reg_net() -> nn.Module:
    stages = regnet.BlockParams([1, 2], [16, 32], [8, 8], [1.0, 1.0], [2, 2], se_ratio=0.25)
    return models.RegNet(stages, CLASSES, stem_width=8)


class SmallVGG(models.VGG):
    def __init__(self) -> None:
        nn.Module.__init__(self)  # its own would make a classifier of 120 million weights
        self.features = vgg.make_layers([8, "M", 16, 16, "M", 8, "M"], batch_norm=True)
        self.avgpool = nn.AdaptiveAvgPool2d(7)
        self.classifier = nn.Sequential(
            nn.Linear(8 * 49, 16), nn.ReLU(True), nn.Dropout(), nn.Linear(16, CLASSES)
        )


class HandWritten(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(3, 6, 5), nn.BatchNorm2d(6, momentum=0.05, eps=1e-3)
        self.conv2, self.bn2 = nn.Conv2d(6, 10, (3, 5)), nn.BatchNorm2d(10)
        self.fc1, self.fc2 = nn.Linear(10 * 6 * 5, 20), nn.Linear(20, CLASSES)

    def forward(self, x: Tensor) -> Tensor:
        x = F.max_pool2d(F.relu(self.bn1(self.conv1(x))), 2)
        x = F.avg_pool2d(F.leaky_relu(self.bn2(self.conv2(x)), 0.1), 2)
        x = F.dropout(F.relu(self.fc1(x.view(x.size(0), -1))), 0.25, self.training)
        return F.log_softmax(self.fc2(x), dim=1)


def double_conv(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU(True)),
        *(nn.Conv2d(outputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU(True)),
    )


def pad_to(x: Tensor, skip: Tensor) -> Tensor:
    down, across = skip.size()[2] - x.size()[2], skip.size()[3] - x.size()[3]
    return F.pad(x, [across // 2, across - across // 2, down // 2, down - down // 2])


def resize_to(x: Tensor, skip: Tensor) -> Tensor:
    if x.shape != skip.shape:
        x = F.interpolate(x, size=skip.shape[2:], mode="bilinear")
    return x


class UNet(nn.Module):
    def __init__(self, fit: Callable[[Tensor, Tensor], Tensor], outputs: int = CLASSES) -> None:
        super().__init__()
        self.fit = fit
        self.downs = nn.ModuleList([double_conv(3, 4), double_conv(4, 8)])
        self.bottom = double_conv(8, 16)
        self.ups = nn.ModuleList(nn.ConvTranspose2d(2 * c, c, 2, stride=2) for c in (8, 4))
        self.merges = nn.ModuleList(double_conv(2 * c, c) for c in (8, 4))
        self.head = nn.Conv2d(4, outputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for down in self.downs:
            skips.append(down(x))
            x = F.max_pool2d(skips[-1], 2)
        x = self.bottom(x)
        for up, merge, skip in zip(self.ups, self.merges, reversed(skips), strict=True):
            x = merge(torch.cat([skip, self.fit(up(x), skip)], dim=1))
        return self.head(x)


def from_timm(name: str, **settings: object) -> Callable[[], nn.Module]:
    return partial(timm.create_model, name, num_classes=CLASSES, **settings)


FAMILIES: dict[str, Callable[[], nn.Module]] = {
    "cifar_resnet": cifar_resnet,
    "resnet_with_head": resnet_with_head,
    "resnet_with_concat_pool": ConcatPoolHead,
    "mobilenet_v2": lambda: models.MobileNetV2(
        CLASSES, 0.5, inverted_residual_setting=[[1, 16, 1, 1], [4, 32, 2, 2], [4, 48, 1, 2]]
    ),
    "mobilenet_v3": mobilenet_v3,
    "timm_mobilenet_v3": from_timm("mobilenetv3_small_050"),
    "efficientnet": efficient_net,
    "timm_efficientnet_same": from_timm("test_efficientnet", pad_type="same", drop_path_rate=0.2),
    "densenet": lambda: models.DenseNet(4, (2, 3), 8, 2, drop_rate=0.1, num_classes=CLASSES),
    "regnet": reg_net,
    "vgg_bn": SmallVGG,
    "convnext": lambda: models.ConvNeXt(
        [convnext.CNBlockConfig(8, 16, 1), convnext.CNBlockConfig(16, None, 2)],
        stochastic_depth_prob=0.1,
        num_classes=CLASSES,
    ),
    "timm_convnext": from_timm("convnext_atto", depths=(1, 1, 2, 1), dims=(8, 12, 16, 24)),
    "hand_written": HandWritten,
    "unet_that_pads": partial(UNet, pad_to),
    "unet_that_resizes": partial(UNet, resize_to),
    "deeplab_v3_plus": lambda: smp.DeepLabV3Plus(
        "mobilenet_v2",
        encoder_weights=None,
        decoder_channels=16,
        decoder_atrous_rates=(1, 2, 3),
        classes=CLASSES,
    ),
}
