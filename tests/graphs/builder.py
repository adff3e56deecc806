"""Builds small ONNX models, and runs them on the command and on ONNX Runtime."""

import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from model_cases import Array, save_inputs


class Builder:
    """Tensors go by name. Where a node's input is no name, it becomes an initialiser."""

    def __init__(self, opset: int = 17) -> None:
        self.opset = opset
        self.graph = onnx.GraphProto(name="graph")
        self.feeds: dict[str, Array] = {}

    def input(self, value: Array, dynamic_axes: Sequence[int] = ()) -> str:
        name = f"x{len(self.feeds)}"
        shape = [f"{name}_{axis}" if axis in dynamic_axes else size for axis, size in enumerate(value.shape)]
        self.graph.input.append(
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), shape)
        )
        self.feeds[name] = value
        return name

    def constant(self, value: Any) -> str:
        """Python's floats become float32."""
        array = np.asarray(value)
        if array.dtype == np.float64 and not isinstance(value, np.ndarray):
            array = array.astype(np.float32)
        name = f"c{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def nodes(self, op_type: str, output_count: int, *inputs: Any, **attributes: Any) -> list[str]:
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        outputs = [f"t{len(self.graph.node)}_{index}" for index in range(output_count)]
        self.graph.node.append(helper.make_node(op_type, names, outputs, **attributes))
        return outputs

    def node(self, op_type: str, *inputs: Any, **attributes: Any) -> str:
        return self.nodes(op_type, 1, *inputs, **attributes)[0]

    def node_outputs(self) -> list[str]:
        return [name for node in self.graph.node for name in node.output]

    def model(self, *outputs: str) -> onnx.ModelProto:
        model = helper.make_model(self.graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=10)
        model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
        return model


class Case:
    """A model and its inputs as files in a folder."""

    def __init__(self, command: Path, folder: Path, model: onnx.ModelProto, feeds: dict[str, Array]) -> None:
        self.command = command
        self.folder = folder
        self.path = folder / "model.onnx"
        self.path.write_bytes(model.SerializeToString())
        self.inputs = save_inputs(folder, feeds)

    def run(self, *options: str) -> list[Array]:
        """Raises RuntimeError, with the command's message, if it fails."""
        output = self.folder / "output"
        for stale in output.glob("*.npy"):
            stale.unlink()
        arguments = [self.command, "run", self.path, *self.inputs, "--output", output]
        process = subprocess.run([*map(str, arguments), *options], capture_output=True, text=True, timeout=120)
        if process.returncode != 0:
            raise RuntimeError(f"status {process.returncode}: {process.stderr.strip()}")
        return [np.load(path) for path in sorted(output.glob("*.npy"), key=lambda path: int(path.stem))]
