import json
from types import SimpleNamespace

import numpy as np
import pytest
from onnx import load
from onnx.reference import ReferenceEvaluator
from PIL import Image

from commands.command_models import save_classifier


@pytest.fixture(scope="session")
def files(softneuro, tmp_path_factory):
    """A classifier as .onnx, as .dnn, and as .dnn with presets; inputs for it; its tensors by ONNX's reference."""
    folder = tmp_path_factory.mktemp("classifier")
    names = {
        "onnx": "model.onnx",
        "dnn": "model.dnn",
        "with_presets": "presets.dnn",
        "labels": "labels.txt",
        "x": "x.npy",
        "picture": "picture.png",
    }
    made = SimpleNamespace(**{key: folder / name for key, name in names.items()})
    save_classifier(made.onnx)
    made.labels.write_text("".join(f"kind {index}\n" for index in range(10)))
    softneuro("import-onnx", made.onnx, made.dnn)
    presets = ["--preprocess", "imagenet", "--postprocess", "classify", "--labels", made.labels]
    softneuro("import-onnx", made.onnx, made.with_presets, *presets)
    random = np.random.default_rng(1)
    np.save(made.x, random.normal(size=(1, 3, 224, 224)).astype(np.float32))
    Image.fromarray(random.integers(0, 256, (60, 80, 3), dtype=np.uint8)).save(made.picture)
    made.reference = ReferenceEvaluator(load(made.onnx)).run(None, {"x": np.load(made.x)}, intermediate=True)
    return made


@pytest.fixture(scope="session")
def as_json(softneuro):
    """Runs a command with --json, and parses what it prints."""
    return lambda *arguments, **options: json.loads(softneuro(*arguments, "--json", **options).stdout)


@pytest.fixture(scope="session")
def refused(softneuro):
    """Runs a command that must fail with one line on stderr and no result, and returns the line."""

    def run(*arguments, status, **options):
        process = softneuro(*arguments, status=status, **options)
        (message,) = process.stderr.splitlines()
        assert message.startswith("error: ")
        assert process.stdout == ""
        return message

    return run
