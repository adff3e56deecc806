from functools import partial

import pytest

from one_node import OneNode


@pytest.fixture
def node(softneuro, tmp_path):
    """node("Relu", [x]) makes a OneNode."""
    return partial(OneNode, softneuro, tmp_path)
