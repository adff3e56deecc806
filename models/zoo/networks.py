"""Architectures that have no pretrained weights here, and wrappers that give others plain tensor signatures."""

import itertools

import torch
from torch import Tensor, nn


def conv_unit(inputs: int, outputs: int, kernel: int = 1, stride: int = 1, activation: type = nn.SiLU) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), activation())


class PartialStage(nn.Module):
    """Half of the channels pass through a chain of bottlenecks; every intermediate result is concatenated."""

    def __init__(self, inputs: int, outputs: int, depth: int = 1, residual: bool = False) -> None:
        super().__init__()
        half = outputs // 2
        self.half_width = half
        self.residual = residual
        self.enter = conv_unit(inputs, outputs)
        self.chain = nn.ModuleList(
            nn.Sequential(conv_unit(half, half, 3), conv_unit(half, half, 3)) for _ in range(depth)
        )
        self.leave = conv_unit((2 + depth) * half, outputs)

    def forward(self, x: Tensor) -> Tensor:
        parts = list(self.enter(x).split(self.half_width, 1))
        for bottleneck in self.chain:
            y = bottleneck(parts[-1])
            parts.append(parts[-1] + y if self.residual else y)
        return self.leave(torch.cat(parts, 1))


class PoolPyramid(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.enter = conv_unit(channels, channels // 2)
        self.pool = nn.MaxPool2d(5, 1, 2)
        self.leave = conv_unit(2 * channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        parts = [self.enter(x)]
        for _ in range(3):
            parts.append(self.pool(parts[-1]))
        return self.leave(torch.cat(parts, 1))


class DetectionHead(nn.Module):
    """One level's boxes (centre and size in pixels) and class scores, as [batch, 4 + classes, cells]."""

    BINS = 16  # each side's distance from the cell is predicted as a distribution
    CLASSES = 80

    def __init__(self, channels: int, stride: int, cells: int) -> None:
        super().__init__()
        self.stride = stride
        self.sides, self.classes = (
            nn.Sequential(conv_unit(channels, width, 3), conv_unit(width, width, 3), nn.Conv2d(width, width, 1))
            for width in (4 * self.BINS, self.CLASSES)
        )
        centres = torch.arange(cells) + 0.5
        self.register_buffer("centres", torch.stack(torch.meshgrid(centres, centres, indexing="xy")).reshape(1, 2, -1))
        self.register_buffer("bins", torch.arange(float(self.BINS)).reshape(1, -1, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        shares = self.sides(x).reshape(x.shape[0], 4, self.BINS, -1).transpose(1, 2).softmax(1)
        before, after = nn.functional.conv2d(shares, self.bins).flatten(1, 2).split(2, 1)
        boxes = torch.cat([self.centres + (after - before) / 2, before + after], 1) * self.stride
        return torch.cat([boxes, self.classes(x).flatten(2).sigmoid()], 1)


class Yolo(nn.Module):
    """An anchor-free detector with the proportions of YOLOv8n."""

    def __init__(self, size: int) -> None:
        super().__init__()

        def stage(inputs: int, depth: int) -> nn.Module:
            return nn.Sequential(conv_unit(inputs, 2 * inputs, 3, 2), PartialStage(2 * inputs, 2 * inputs, depth, True))

        self.to_8 = nn.Sequential(conv_unit(3, 16, 3, 2), stage(16, 1), stage(32, 2))
        self.to_16 = stage(64, 2)
        self.to_32 = nn.Sequential(stage(128, 1), PoolPyramid(256))
        self.upsample = nn.Upsample(scale_factor=2)
        self.up_16, self.up_8 = PartialStage(384, 128), PartialStage(192, 64)
        self.shrink_8, self.shrink_16 = conv_unit(64, 64, 3, 2), conv_unit(128, 128, 3, 2)
        self.down_16, self.down_32 = PartialStage(192, 128), PartialStage(384, 256)
        self.heads = nn.ModuleList(DetectionHead(8 * stride, stride, size // stride) for stride in (8, 16, 32))

    def forward(self, x: Tensor) -> Tensor:
        at_8 = self.to_8(x)
        at_16 = self.to_16(at_8)
        at_32 = self.to_32(at_16)
        at_16 = self.up_16(torch.cat([self.upsample(at_32), at_16], 1))
        at_8 = self.up_8(torch.cat([self.upsample(at_16), at_8], 1))
        at_16 = self.down_16(torch.cat([self.shrink_8(at_8), at_16], 1))
        at_32 = self.down_32(torch.cat([self.shrink_16(at_16), at_32], 1))
        return torch.cat([head(level) for head, level in zip(self.heads, (at_8, at_16, at_32), strict=True)], 2)


class UNet(nn.Module):
    WIDTHS = (32, 64, 128, 256, 512)

    def __init__(self) -> None:
        super().__init__()

        def block(inputs: int, outputs: int) -> nn.Module:
            return nn.Sequential(conv_unit(inputs, outputs, 3, 1, nn.ReLU), conv_unit(outputs, outputs, 3, 1, nn.ReLU))

        steps = list(itertools.pairwise(self.WIDTHS))
        self.enter = block(3, self.WIDTHS[0])
        self.downs = nn.ModuleList(nn.Sequential(nn.MaxPool2d(2), block(narrow, wide)) for narrow, wide in steps)
        self.ups = nn.ModuleList(nn.ConvTranspose2d(wide, narrow, 2, 2) for narrow, wide in reversed(steps))
        self.merges = nn.ModuleList(block(wide, narrow) for narrow, wide in reversed(steps))
        self.leave = nn.Conv2d(self.WIDTHS[0], 2, 1)

    def forward(self, x: Tensor) -> Tensor:
        levels = [self.enter(x)]
        for down in self.downs:
            levels.append(down(levels[-1]))
        x = levels.pop()
        for up, merge in zip(self.ups, self.merges, strict=True):
            x = merge(torch.cat([levels.pop(), up(x)], 1))
        return self.leave(x)


class Tagger(nn.Module):
    """Two bidirectional LSTM layers and a score for each step, as in speech and handwriting recognition."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(features, 256, num_layers=2, batch_first=True, bidirectional=True)
        self.scores = nn.Linear(512, 64)

    def forward(self, x: Tensor) -> Tensor:
        return self.scores(self.lstm(x)[0])


class Fields(nn.Module):
    """Returns the named fields of a Hugging Face model's result."""

    def __init__(self, model: nn.Module, *fields: str) -> None:
        super().__init__()
        self.model = model
        self.fields = fields

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        result = self.model(x)
        return tuple(result[field] for field in self.fields)


def calibrate_batch_norm(model: nn.Module, batch: Tensor) -> nn.Module:
    """Sets BatchNorm's statistics to those of `batch`, so that random weights keep activations near unit scale."""
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.reset_running_stats()
            layer.momentum = None
            nn.init.uniform_(layer.weight, 0.5, 1.0)  # some initialisations zero it, which would erase whole branches
            nn.init.normal_(layer.bias, 0.0, 0.2)
    with torch.no_grad():
        model.train()(batch)
    return model.eval()
