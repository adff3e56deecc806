"""Example inputs: photos that come with scikit-image, a paragraph of English, and a synthetic sound."""

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from skimage import data
from torchvision import transforms

TEXT = (
    "The ferry left the harbour at seven, an hour before the fog lifted. Most of the passengers stayed below with "
    "their coffee, but a few stood at the rail and watched the gulls follow the wake. On the island, the baker had "
    "already sold half of her bread, and the school bus was waiting by the pier with its engine off. Nobody there "
    "reads the timetable any more: they listen for the horn, which carries four miles when the wind is from the west. "
)


def photos() -> list[Image.Image]:
    """The first one shows a cat."""
    sources = (data.chelsea, data.coffee, data.astronaut, data.rocket)
    originals = [Image.fromarray(source()) for source in sources]
    return originals + [photo.transpose(Image.Transpose.FLIP_LEFT_RIGHT) for photo in originals]


def picture_batch(batch: int, height: int, width: int) -> torch.Tensor:
    """ImageNet's evaluation transform, scaled to the size."""
    transform = transforms.Compose(
        [
            transforms.Resize(max(height, width) * 256 // 224),
            transforms.CenterCrop((height, width)),
            transforms.ToTensor(),
            transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
        ]
    )
    return torch.stack([transform(photo) for photo in photos()[:batch]])


def voice(seconds: int, rate: int) -> NDArray[np.float32]:
    """Harmonics of a gliding pitch, in bursts of a syllable's length, over faint noise."""
    time = np.arange(seconds * rate) / rate
    phase = 2 * np.pi * np.cumsum(140 + 40 * np.sin(1.7 * time)) / rate
    tone = sum(np.sin(harmonic * phase) / harmonic for harmonic in range(1, 20))
    noise = np.random.default_rng(0).normal(0, 0.003, time.size)
    return np.asarray(0.2 * tone * np.sin(9 * time).clip(0) + noise, dtype=np.float32)
