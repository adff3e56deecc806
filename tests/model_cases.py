"""Whole models with inputs and reference results, for the model tests and the benchmark."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from PIL import Image

from zoo.folder import ROOT, Entry

Array = NDArray[Any]
DATA = Path(os.environ.get("SOFTNEURO_DATA", ROOT.parent / "shared/data"))
FLOAT32_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Case:
    name: str
    model: Path
    make_inputs: Callable[[], Sequence[Array]]
    tolerance: float = FLOAT32_TOLERANCE

    def inputs(self) -> dict[str, Array]:
        names = [value.name for value in graph_inputs(onnx.load(self.model, load_external_data=False))]
        return dict(zip(names, self.make_inputs(), strict=True))


def graph_inputs(model: onnx.ModelProto) -> list[onnx.ValueInfoProto]:
    """Without the weights, which old models list as inputs too."""
    weights = {tensor.name for tensor in model.graph.initializer}
    return [value for value in model.graph.input if value.name not in weights]


def run_onnxruntime(model: onnx.ModelProto, inputs: dict[str, Array]) -> list[Array]:
    """With its optimisations off."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when it is imported
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1  # for tiny models, starting a pool is most of the time
    options.log_severity_level = 3
    options.add_session_config_entry("session.x64quantprecision", "1")  # or 8-bit products saturate on AVX2
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    return list(session.run(None, inputs))


def reference(path: Path, inputs: dict[str, Array]) -> list[Array]:
    """ONNX Runtime's outputs, but with any final Sigmoid computed here.

    Its own is off by up to 1e-7, which is over the tolerance where a detector finds nothing and all scores are tiny.
    """
    model = onnx.load(path)
    names = [value.name for value in model.graph.output]
    final = set(names) - {name for node in model.graph.node for name in node.input}
    logits = set()
    for node in model.graph.node:
        if node.op_type == "Sigmoid" and node.output[0] in final:
            node.op_type = "Identity"
            logits.add(node.output[0])
    return [
        np.exp(-np.logaddexp(0, -output.astype(np.float64))).astype(output.dtype) if name in logits else output
        for name, output in zip(names, run_onnxruntime(model, inputs), strict=True)
    ]


def relative_error(actual: Array, expected: Array) -> float:
    """Relative L2 distance, over the elements in row-major order. Infinite for a NaN or a different count."""
    if actual.size != expected.size:
        return np.inf
    wanted = expected.astype(np.float64).ravel()
    distance = np.linalg.norm(actual.astype(np.float64).ravel() - wanted)
    return float(np.nan_to_num(distance / (np.linalg.norm(wanted) or 1.0), nan=np.inf))


def save_arrays(folder: Path, arrays: Sequence[Array]) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{index}.npy" for index in range(len(arrays))]
    for path, array in zip(paths, arrays, strict=True):
        np.save(path, array)
    return paths


def save_inputs(folder: Path, inputs: dict[str, Array]) -> list[str]:
    """Returns NAME=FILE arguments for `softneuro run`."""
    return [f"{name}={path}" for name, path in zip(inputs, save_arrays(folder, list(inputs.values())), strict=True)]


def published(name: str, kind: str, data_set: int = 0) -> list[Array]:
    """The `input` or `output` tensors that come with a model of the ONNX model zoo."""
    paths = sorted((DATA / "models" / name / f"test_data_set_{data_set}").glob(f"{kind}_*.pb"))
    return [onnx.numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]


def photo(height: int, width: int, mean: float = 0, scale: float = 1, dtype: type = np.float32) -> list[Array]:
    picture = Image.open(DATA / "images/exif/Landscape_1.jpg").resize((width, height))
    return [np.ascontiguousarray((np.asarray(picture, np.float32).transpose(2, 0, 1)[None] - mean) * scale, dtype)]


def digit() -> list[Array]:
    """A seven."""
    pixels = np.zeros((1, 1, 28, 28), np.float32)
    pixels[..., 6:9, 7:21] = 1
    for row in range(9, 23):
        pixels[..., row, 22 - row // 2 : 25 - row // 2] = 1
    return [pixels]


def hum(start: int = 0) -> list[Array]:
    """576 samples at 16 kHz, a fresh state and the rate, for Silero's voice detector."""
    phase = 2 * np.pi * 140 * np.arange(start, start + 576) / 16000
    sound = np.sum([0.2 * np.sin(harmonic * phase) / harmonic for harmonic in range(1, 20)], axis=0)
    return [sound[None].astype(np.float32), np.zeros((2, 1, 128), np.float32), np.array(16000)]


def _data_case(file: str, make_inputs: Callable[[], Sequence[Array]] | None = None, **options: float) -> Case:
    name = Path(file).parts[0].removesuffix(".onnx")
    return Case(name, DATA / "models" / file, make_inputs or partial(published, name, "input"), **options)


DATA_CASES = {
    case.name: case
    for case in (
        _data_case("mnist-8/model.onnx"),
        _data_case("mnist-external/mnist.onnx", digit),
        _data_case("super-resolution-10/model.onnx"),
        _data_case("ultraface-rfb-320.onnx", partial(photo, 240, 320, 127, 1 / 128)),
        _data_case("yunet-dynamic.onnx", partial(photo, 320, 320)),
        _data_case("ppocr-v3-det.onnx", partial(photo, 480, 640, 115, 1 / 58)),
        _data_case("silero-vad.onnx", hum),
        _data_case("squeezenet-fp16.onnx", partial(photo, 224, 224, 115, 1, np.float16), tolerance=1e-2),
        # Rounding differences grow from layer to layer: ONNX Runtime itself is 0.35 from the published output.
        # This bound only keeps nonsense from being timed; the tests check each layer.
        _data_case("shufflenet-v2-int8/model.onnx", tolerance=0.5),
    )
}


def zoo_case(name: str) -> Case:
    entry = Entry(name)
    return Case(name, entry.onnx, lambda: [np.load(path) for path in entry.inputs])


def assert_close(actual: Sequence[Array], expected: Sequence[Array], tolerance: float = FLOAT32_TOLERANCE) -> None:
    for index, (result, wanted) in enumerate(zip(actual, expected, strict=True)):
        assert (result.dtype, result.shape) == (wanted.dtype, wanted.shape), (
            f"output {index} is {result.dtype} {result.shape}, not {wanted.dtype} {wanted.shape}"
        )
        error = relative_error(result, wanted)
        assert error <= tolerance, f"output {index} has a relative error of {error:.3g}"
