"""A model of one ONNX node, run through the command or through ONNX Runtime."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper

from model_cases import Array, run_onnxruntime, save_inputs

RANDOM = np.random.default_rng(0)


def normal(*shape: int) -> Array:
    """Seeded float32 noise."""
    return np.asarray(RANDOM.standard_normal(shape), np.float32)


class OneNode:
    """Every input is a graph input, or None if left out. `declared` is how much of their shapes the model states.

    Further keywords are attributes; one that is named like a parameter here takes a trailing underscore.
    """

    def __init__(
        self,
        softneuro: Callable[..., Any],
        folder: Path,
        op: str,
        inputs: Sequence[Array | None],
        *,
        outputs: int = 1,
        opset: int = 22,
        domain: str = "",
        declared: str = "shapes",
        **attributes: Any,
    ) -> None:
        self.softneuro, self.folder, self.output_count = softneuro, folder, outputs
        names = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
        self.feeds = {name: x.copy() for name, x in zip(names, inputs, strict=True) if x is not None}
        ports = []
        for name, x in self.feeds.items():
            shape = {"shapes": x.shape, "ranks": [None] * x.ndim, "nothing": None}[declared]
            ports.append(helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), shape))
        results = [f"y{i}" for i in range(outputs)]
        node = helper.make_node(op, names, results, domain=domain)
        node.attribute.extend(helper.make_attribute(k.rstrip("_"), v) for k, v in attributes.items() if v is not None)
        graph = helper.make_graph([node], op, ports, [onnx.ValueInfoProto(name=name) for name in results])
        opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
        self.model = helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def _command(self, status: int) -> Any:
        onnx.save(self.model, self.folder / "model.onnx")
        files = save_inputs(self.folder, self.feeds)
        return self.softneuro("run", self.folder / "model.onnx", *files, "--output", self.folder / "out", status=status)

    def run(self) -> list[Array]:
        self._command(0)
        return [np.load(self.folder / "out" / f"{i}.npy") for i in range(self.output_count)]

    def refusal(self) -> str:
        return str(self._command(1).stderr)

    def onnxruntime(self) -> list[Array]:
        return run_onnxruntime(self.model, self.feeds)
