"""A model made ready for every engine. Conversions and reference results are kept in the zoo folder."""

import importlib.metadata
import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx

from model_cases import Array, Case, graph_inputs, reference, relative_error, save_arrays
from zoo.folder import ZOO, numbered_files

CONVERSION_SECONDS = 900
# MNN's own command uploads a log of each conversion; this is the converter behind it.
MNN_CONVERTER = "import sys, _tools; _tools.mnnconvert(sys.argv)"


class EngineError(Exception):
    """An engine can't give a result for a model; the message goes into the report."""


def failure(status: int | None, log: str) -> str:
    """One line on why a process failed."""
    if status is not None and status < 0:
        return f"crashed with signal {-status}"
    lines = [line.strip() for line in log.splitlines() if line.strip()]
    return lines[-1][:200] if lines else f"exit status {status}"


def call(command: Sequence[str | Path], timeout: float | None = None, cwd: str | None = None) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=timeout, cwd=cwd)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise EngineError(str(error)[-200:]) from error
    if done.returncode != 0:
        raise EngineError(failure(done.returncode, done.stderr))
    return done.stdout


class Workload:
    def __init__(self, case: Case) -> None:
        self.case = case
        self.folder = ZOO / "bench" / case.name
        summary = self.folder / "signature.json"
        if not summary.exists() or summary.stat().st_mtime < case.model.stat().st_mtime:
            shutil.rmtree(self.folder, ignore_errors=True)
            summary.write_text(json.dumps(self._prepare()))
        signature = json.loads(summary.read_text())
        self.inputs = dict(zip(signature["inputs"], map(str, numbered_files(self.folder / "inputs")), strict=True))
        self.outputs: list[str] = signature["outputs"]
        self.dynamic_shapes: dict[str, str] = signature["dynamic_shapes"]

    def _prepare(self) -> dict[str, object]:
        inputs = self.case.inputs()
        save_arrays(self.folder / "inputs", list(inputs.values()))
        save_arrays(self.folder / "expected", reference(self.case.model, inputs))
        model = onnx.load(self.case.model)
        dynamic_shapes = fix_input_shapes(model, inputs)
        if dynamic_shapes and fold_constants(model, self.folder / "folded.onnx"):
            onnx.save(model, self.folder / "fixed.onnx")
        outputs = [value.name for value in model.graph.output]
        return {"inputs": list(inputs), "outputs": outputs, "dynamic_shapes": dynamic_shapes}

    def error_of(self, output_folder: Path) -> float:
        """The worst output's distance from the reference."""
        actual, expected = numbered_files(output_folder), numbered_files(self.folder / "expected")
        if len(actual) != len(expected):
            return np.inf
        return max(relative_error(np.load(a), np.load(e)) for a, e in zip(actual, expected, strict=True))

    def model_for(self, peer: str) -> Path:
        """Peers are told the input shapes, which lets them do their best."""
        converts = peer in ("ncnn", "mnn")
        source = self.case.model
        if (self.folder / "fixed.onnx").exists():
            source = self.folder / ("folded.onnx" if converts else "fixed.onnx")
        if not converts:
            return source
        package, suffix = ("pnnx", "param") if peer == "ncnn" else ("MNN", "mnn")
        try:
            stem = f"{package}-{importlib.metadata.version(package)}"
        except importlib.metadata.PackageNotFoundError as error:
            raise EngineError(f"{package} is not installed") from error
        target, refusal = self.folder / f"{stem}.{suffix}", self.folder / f"{stem}.failed"
        if not target.exists() and not refusal.exists():
            try:
                self._convert(source, target)
            except EngineError as error:
                refusal.write_text(f"{package} can't convert it: {error}")
        if refusal.exists():
            raise EngineError(refusal.read_text())
        return target

    def _convert(self, source: Path, target: Path) -> None:
        print(f"converting {self.case.name} for {target.stem}", file=sys.stderr)
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:  # converters leave files beside their input
            onnx.save(onnx.load(source), Path(scratch) / "model.onnx")
            if target.suffix == ".mnn":
                made = {"model.mnn": target}
                command = [sys.executable, "-c", MNN_CONVERTER, "-f", "ONNX", "--modelFile", "model.onnx"]
                command += ["--MNNModel", "model.mnn", "--optimizePrefer", "2"]
            else:
                made = {"model.ncnn.bin": target.with_suffix(".bin"), "model.ncnn.param": target}
                pnnx = importlib.metadata.distribution("pnnx").locate_file("pnnx/pnnx")
                command = [str(pnnx), "model.onnx", f"input={','.join(self.inputs.values())}", "fp16=0"]
            log = call(command, CONVERSION_SECONDS, cwd=scratch)
            for name, path in made.items():
                if not (Path(scratch) / name).exists():
                    raise EngineError(failure(0, log))
                (Path(scratch) / name).rename(path)


def fix_input_shapes(model: onnx.ModelProto, inputs: dict[str, Array]) -> dict[str, str]:
    """Returns the shapes, as "1x128", of the inputs that had a dynamic axis."""
    fixed = {}
    for value in graph_inputs(model):
        shape = inputs[value.name].shape
        for axis, size in zip(value.type.tensor_type.shape.dim, shape, strict=True):
            if axis.dim_value != size:
                axis.dim_value = size
                fixed[value.name] = "x".join(map(str, shape))
    return fixed


def fold_constants(model: onnx.ModelProto, target: Path) -> bool:
    """Removes the shape arithmetic of a once dynamic model, on which the converters trip.

    Returns false if the model is invalid with its shapes fixed, as when they don't fit a branch that is never taken.
    """
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(target)
    options.log_severity_level = 4
    try:
        onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    except onnxruntime.capi.onnxruntime_pybind11_state.Fail:
        return False
    return True
