"""Trains the demo model and writes digits.onnx, labels.txt and sample.png beside this script.

The data is "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak, as scikit-learn bundles it:
1,797 pictures of 8x8 pixels. Needs torch, onnx, scikit-learn and pillow, and under a minute on one thread.
"""

from pathlib import Path

import numpy as np
import torch
from PIL import Image
from sklearn.datasets import load_digits
from torch import Tensor, nn
from torch.nn import functional

FOLDER = Path(__file__).parent
SIDE = 16  # as in preprocess.json
HELD_OUT = 360  # the last fifth, unshuffled
EPOCHS = 60
BATCH = 64
SAMPLE_DIGIT = 7
SAMPLE_INDEX = 26  # among the held-out sevens: one that is easy on the eye


def make_model() -> nn.Module:
    def block(inputs: int, outputs: int) -> nn.Module:
        return nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU())

    return nn.Sequential(
        block(1, 16),
        nn.MaxPool2d(2),
        block(16, 32),
        nn.MaxPool2d(2),
        block(32, 48),
        nn.Flatten(),
        nn.Dropout(0.2),
        nn.Linear(48 * (SIDE // 4) ** 2, 10),
    )


def enlarge(ink: Tensor, side: int) -> Tensor:
    return functional.interpolate(ink, size=side, mode="bicubic").clamp(0, 1)


def augment(ink: Tensor) -> Tensor:
    """Pictures as people draw them: of any slant, size, place and stroke, dark on light or light on dark."""

    def uniform(low: float, high: float, *shape: int) -> Tensor:
        return torch.empty(len(ink), *shape).uniform_(low, high)

    linear = torch.eye(2) * uniform(0.9, 1.5, 1, 1) + uniform(-0.2, 0.2, 2, 2)
    transform = torch.cat([linear, uniform(-0.2, 0.2, 2, 1)], dim=2)
    grid = functional.affine_grid(transform, list(ink.shape), align_corners=False)
    ink = functional.grid_sample(ink, grid, align_corners=False).pow(uniform(0.6, 3, 1, 1, 1))
    grey = ink * uniform(0.5, 0.85, 1, 1, 1) + uniform(0, 0.15, 1, 1, 1) + 0.02 * torch.randn_like(ink)
    return torch.where(uniform(0, 1, 1, 1, 1) < 0.5, grey, 1 - grey)


def train(model: nn.Module, ink: Tensor, digits: Tensor) -> None:
    steps = len(ink) // BATCH
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, max_lr=0.01, total_steps=EPOCHS * steps)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(ink)).split(BATCH)[:steps]:
            optimizer.zero_grad()
            torch.autograd.backward(functional.cross_entropy(model(augment(ink[batch])), digits[batch]))
            optimizer.step()
            schedule.step()
    model.eval()


def save_sample(ink: Tensor) -> None:
    paper = 255 * (1 - enlarge(ink[None], 96)[0, 0])
    Image.fromarray(paper.round().numpy().astype(np.uint8)).save(FOLDER / "sample.png", optimize=True)


def main() -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    data = load_digits()
    ink = torch.tensor(data.images / 16, dtype=torch.float32)[:, None]
    digits = torch.tensor(data.target)

    model = make_model()
    train(model, enlarge(ink[:-HELD_OUT], SIDE), digits[:-HELD_OUT])

    ink, digits = ink[-HELD_OUT:], digits[-HELD_OUT:]
    pictures = enlarge(ink, SIDE)
    for name, grey in (("light on dark", pictures), ("dark on light", 1 - pictures)):
        print(f"held out, {name}: {int((model(grey).argmax(1) == digits).sum())} of {HELD_OUT} right")

    torch.onnx.export(
        model,
        (pictures[:1],),
        FOLDER / "digits.onnx",
        input_names=["grey"],
        output_names=["logits"],
        dynamic_axes={"grey": {0: "batch"}, "logits": {0: "batch"}},
        opset_version=17,
        dynamo=False,
    )
    (FOLDER / "labels.txt").write_text("".join(f"{digit}\n" for digit in range(10)))
    save_sample(ink[digits == SAMPLE_DIGIT][SAMPLE_INDEX])


if __name__ == "__main__":
    main()
