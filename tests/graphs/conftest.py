import json

import pytest

from graphs.builder import Case


class CheckedCase(Case):
    def __init__(self, softneuro, *arguments):
        super().__init__(*arguments)
        self.softneuro = softneuro

    def main_net(self):
        return json.loads(self.softneuro("info", self.path, "--json").stdout)["nets"][0]

    def layer_types(self):
        return [layer["type"] for layer in self.main_net()["layers"] if layer["type"] not in ("source", "sink")]

    def refusal(self):
        message = self.softneuro("run", self.path, *self.inputs, status=1).stderr
        assert message.count("\n") == 1
        return message


@pytest.fixture
def case(softneuro, softneuro_bin, tmp_path):
    """case(model, feeds) saves them, ready to run or inspect."""
    return lambda model, feeds: CheckedCase(softneuro, softneuro_bin, tmp_path, model, feeds)
