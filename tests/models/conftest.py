import numpy as np
import pytest

from model_cases import save_inputs
from zoo.folder import numbered_files


@pytest.fixture
def infer(softneuro, tmp_path_factory):
    """infer(model, {name: array}, *options) runs the command and returns the outputs."""

    def run(model, inputs, *options, **keywords):
        folder = tmp_path_factory.mktemp("run")
        arguments = save_inputs(folder / "in", inputs)
        softneuro("run", model, *arguments, "--output", folder / "out", *options, timeout=1800, **keywords)
        return [np.load(path) for path in numbered_files(folder / "out")]

    return run
