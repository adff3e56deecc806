"""Writes a model's files into the zoo folder."""

import json
import shutil
import sys
import warnings
from pathlib import Path

import numpy as np
import torch

from zoo import examples, recipes
from zoo.folder import PHOTO, ZOO, Entry


def write_onnx(model: recipes.Model, path: Path, dynamo: bool) -> None:
    if isinstance(model.source, Path):
        shutil.copyfile(model.source, path)
        return
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):  # tracing warns of every shape that it fixes
        torch.onnx.export(
            model.source.eval(),
            tuple(model.inputs.values()),
            path,
            input_names=list(model.inputs),
            output_names=model.outputs,
            opset_version=18 if dynamo else 17,
            dynamo=dynamo,
            external_data=False,
            verbose=False,
        )


def export(recipe: str, entry: Entry, dynamo: bool) -> None:
    model = recipes.make(recipe)
    if model.weights is None:
        print(f"{entry.name}: the weights are random, so it serves for timing and comparisons only", file=sys.stderr)
    ZOO.mkdir(parents=True, exist_ok=True)
    examples.photos()[0].save(PHOTO, quality=95)

    entry.path("json").unlink(missing_ok=True)
    write_onnx(model, entry.onnx, dynamo)
    entry.path("inputs").mkdir(exist_ok=True)
    for index, tensor in enumerate(model.inputs.values()):
        np.save(entry.path("inputs") / f"{index}.npy", tensor.contiguous().numpy())
    if model.labels:
        entry.path("labels.txt").write_text("".join(f"{label}\n" for label in model.labels))
    entry.path("json").write_text(json.dumps({"weights": model.weights, "classifier": model.classifier}) + "\n")
