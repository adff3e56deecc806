"""The other engines at their best float32 settings. Each is imported only in its own process."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Inputs = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Loaded:
    """Inputs are bound once and outputs stay in the engine's form, so that `run` times as little Python as it can."""

    run: Callable[[], object]
    outputs: Callable[[], list[NDArray[Any]]]


Loader = Callable[[Path, Inputs, list[str], int], Loaded]  # model, inputs, output names, threads


def narrowed(array: NDArray[Any]) -> NDArray[Any]:
    """ncnn and MNN take 32-bit inputs only."""
    return array.astype(np.int32 if array.dtype.kind in "iub" else np.float32)


def onnxruntime_loader() -> Loader:
    import onnxruntime

    def load(model: Path, inputs: Inputs, outputs: list[str], threads: int) -> Loaded:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        options.add_session_config_entry("session.set_denormal_as_zero", "1")
        session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        binding = session.io_binding()
        for name, array in inputs.items():
            binding.bind_cpu_input(name, array)
        for name in outputs:
            binding.bind_output(name)
        return Loaded(lambda: session.run_with_iobinding(binding), binding.copy_outputs_to_cpu)

    return load


def openvino_loader() -> Loader:
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]  # importing its converter sends telemetry
    import openvino

    core = openvino.Core()
    core.get_versions("CPU")  # loads the CPU plugin, which is no part of loading a model

    def load(model: Path, inputs: Inputs, outputs: list[str], threads: int) -> Loaded:
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": "f32",  # or it turns to bfloat16 by itself
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_HYPER_THREADING": True,  # or it may take fewer threads than the others
        }
        request = core.compile_model(model, "CPU", settings).create_infer_request()
        for name, array in inputs.items():
            request.get_tensor(name).data[...] = array
        infer = super(openvino.InferRequest, request).infer  # skips the Python layer that sorts out the inputs
        return Loaded(lambda: infer({}, True, False), lambda: [request.get_tensor(name).data for name in outputs])

    return load


def ncnn_loader() -> Loader:
    import ncnn

    def load(model: Path, inputs: Inputs, outputs: list[str], threads: int) -> Loaded:
        net = ncnn.Net()
        net.opt.num_threads = threads
        for option in ("fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_storage", "vulkan_compute"):
            setattr(net.opt, f"use_{option}", False)
        pools = ncnn.UnlockedPoolAllocator(), ncnn.PoolAllocator()  # as in ncnn's own benchmark
        for pool in pools:
            pool.set_size_compare_ratio(0.0)
        net.opt.blob_allocator, net.opt.workspace_allocator = pools
        if net.load_param(str(model)) != 0 or net.load_model(str(model.with_suffix(".bin"))) != 0:
            raise RuntimeError("it can't load the converted model")

        arrays = [narrowed(array) for array in inputs.values()]  # pnnx numbers the inputs and outputs
        feeds = [(f"in{index}", ncnn.Mat(array, batch_index=0).clone()) for index, array in enumerate(arrays)]
        fetches = [f"out{index}" for index in range(len(outputs))]

        def run(keep_alive: object = pools) -> list[Any]:
            with net.create_extractor() as extractor:
                for name, mat in feeds:
                    extractor.input(name, mat)
                return [extractor.extract(name)[1] for name in fetches]

        return Loaded(run, lambda: [mat.numpy(batch_index=0).copy() for mat in run()])

    return load


def mnn_loader() -> Loader:
    import MNN

    def load(model: Path, inputs: Inputs, outputs: list[str], threads: int) -> Loaded:
        runtime = MNN.nn.create_runtime_manager(({"backend": "CPU", "precision": "high", "numThread": threads},))
        module = MNN.nn.load_module_from_file(
            str(model), list(inputs), outputs, runtime_manager=runtime, shape_mutable=False, rearrange=True
        )
        feeds = [
            MNN.expr.const(
                narrowed(array),
                list(array.shape),
                MNN.expr.NCHW,
                MNN.expr.float if array.dtype.kind == "f" else MNN.expr.int,
            )
            for array in inputs.values()
        ]

        def read() -> list[NDArray[Any]]:
            results = [MNN.expr.convert(result, MNN.expr.NCHW) for result in module.forward(feeds)]
            return [np.array(result.read()) for result in results]

        return Loaded(lambda: module.forward(feeds), read)

    return load


PEERS: dict[str, Callable[[], Loader]] = {
    "onnxruntime": onnxruntime_loader,
    "openvino": openvino_loader,
    "ncnn": ncnn_loader,
    "mnn": mnn_loader,
}
