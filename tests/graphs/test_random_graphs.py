import pytest

from graphs.differential import check


@pytest.mark.parametrize("seed", range(200))
def test_random_graph(seed, softneuro_bin):
    assert check(seed, softneuro_bin) is None
