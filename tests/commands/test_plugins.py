"""Plugins come and go without a rebuild, and none of their instructions runs on a processor that lacks it."""

import platform
import shutil

import numpy as np
import pytest

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="these plugins are for x86-64")


@pytest.fixture
def installation(softneuro_bin, tmp_path):
    """A copy of the command and its libraries, as options that make the `softneuro` fixture run it."""
    libraries = shutil.copytree(softneuro_bin.parent.parent / "lib", tmp_path / "lib", symlinks=True)
    return {"command": [shutil.copy(softneuro_bin, tmp_path)], "env": {"LD_LIBRARY_PATH": str(libraries)}}


@pytest.mark.parametrize("name", ["avx2", "avx512"])
def test_removing_a_plugin_and_putting_it_back(as_json, installation, tmp_path, name):
    plugin = {row["name"]: row for row in as_json("plugins", **installation)}[name]
    if not plugin["loaded"]:
        pytest.skip(plugin["problem"])
    before = as_json("routines", **installation)
    assert sum(row["plugin"] == name for row in before) == plugin["routines"] > 0

    file = tmp_path / f"lib/plugin_{name}.so"
    file.rename(tmp_path / file.name)
    # The working directory is never searched.
    assert as_json("routines", **installation, cwd=tmp_path) == [row for row in before if row["plugin"] != name]
    (tmp_path / file.name).rename(file)
    assert as_json("routines", **installation) == before


def test_a_broken_plugin_is_skipped_with_a_reason(as_json, installation, files, tmp_path):
    (tmp_path / "lib/plugin_broken.so").write_text("not a library")
    plugin = {row["name"]: row for row in as_json("plugins", **installation)}["broken"]
    assert not plugin["loaded"]
    assert plugin["problem"]
    assert as_json("run", files.dnn, files.x, **installation) == as_json("run", files.dnn, files.x)


def test_plugins_can_be_turned_off(as_json):
    assert {row["plugin"] for row in as_json("routines", env={"SOFTNEURO_PLUGINS": "none"})} == {"core"}


@pytest.mark.skipif(not shutil.which("qemu-x86_64"), reason="qemu-x86_64 is not installed")
@pytest.mark.parametrize(("processor", "usable"), [("Nehalem", set()), ("Haswell", {"avx2"})])
def test_older_processors(softneuro, softneuro_bin, as_json, files, tmp_path, processor, usable):
    command = ["qemu-x86_64", "-cpu", processor, softneuro_bin]
    softneuro("run", files.dnn, files.x, "--output", tmp_path, command=command)
    np.testing.assert_allclose(np.load(tmp_path / "0.npy"), files.reference["logits"], atol=1e-5, rtol=1e-4)

    native, emulated = (
        as_json("run", files.with_presets, files.picture, command=way) for way in ([softneuro_bin], command)
    )
    assert emulated["predictions"] == [pytest.approx(row, abs=1e-4) for row in native["predictions"]]

    loaded = {row["name"]: row["loaded"] for row in as_json("plugins", command=command)}
    assert {name for name in ("avx2", "avx512") if loaded[name]} == usable
