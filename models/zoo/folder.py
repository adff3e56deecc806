"""Where the zoo's files lie. The tests and the benchmark read this too, so it needs only the standard library."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
ZOO = Path(os.environ.get("SOFTNEURO_ZOO", ROOT / "zoo")).resolve()
PHOTO = ZOO / "photo.jpg"
SOFTNEURO = Path(os.environ.get("SOFTNEURO_BIN", ROOT / "build/release/bin/softneuro")).resolve()

SUITE = (
    "resnet18",
    "resnet50",
    "vgg16",
    "mobilenetv2",
    "mobilenetv3_large",
    "efficientnet_b0",
    "convnext_tiny",
    "vit_small",
    "minilm",
)
WIDE = (
    "yolo",
    "unet",
    "lstm",
    "whisper_encoder",
    "gpt2_step",
    "resnet18_odd",
    "mobilenetv2_odd",
    "minilm_8",
    "minilm_512",
    "resnet50_batch8",
)


def numbered_files(folder: Path) -> list[Path]:
    """0.npy, 1.npy, ... in the order of their numbers."""
    return sorted(folder.glob("*.npy"), key=lambda path: int(path.stem))


@dataclass(frozen=True)
class Entry:
    """The files of one exported model."""

    name: str

    def path(self, suffix: str) -> Path:
        return ZOO / f"{self.name}.{suffix}"

    @property
    def onnx(self) -> Path:
        return self.path("onnx")

    @property
    def inputs(self) -> list[Path]:
        return numbered_files(self.path("inputs"))

    @property
    def exists(self) -> bool:
        """NAME.json is written last, so an interrupted export doesn't count."""
        return self.path("json").exists()

    @property
    def pretrained(self) -> bool:
        return json.loads(self.path("json").read_text())["weights"] is not None


def entries() -> list[Entry]:
    return [Entry(path.stem) for path in sorted(ZOO.glob("*.json"))]
