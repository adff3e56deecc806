"""Fixtures that run the built command: $SOFTNEURO_BIN, or else that of the release preset."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or ONNX Runtime, the reference of many tests, reports its use


@pytest.fixture(scope="session")
def softneuro_bin():
    """The path of the command."""
    path = Path(os.environ.get("SOFTNEURO_BIN", ROOT / "build/release/bin/softneuro")).resolve()
    if not path.is_file():
        pytest.fail(f"{path} does not exist: build it, or set SOFTNEURO_BIN")
    return path


@pytest.fixture(scope="session")
def softneuro(softneuro_bin):
    """softneuro("run", model, status=0, env={...}) runs the command and returns the finished process.

    It asserts the exit status, unless that is None. `env` adds to the environment, `command` stands in for the
    program's path, and other keywords go to subprocess.run.
    """

    def run(*arguments, status=0, env=None, command=(softneuro_bin,), timeout=300, **options):
        process = subprocess.run(
            [str(word) for word in (*command, *arguments)],
            env=os.environ | (env or {}),
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout,
            check=False,
            **options,
        )
        assert status is None or process.returncode == status, process.stderr
        return process

    return run
