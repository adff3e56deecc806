"""Exports models to ONNX, with example inputs and labels, and imports each as a .dnn."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from zoo.folder import SOFTNEURO, SUITE, WIDE, ZOO, Entry

GROUPS = {"suite": SUITE, "wide": WIDE, "all": (*SUITE, *WIDE, "detr")}
PUBLISHED = ("minilm", "minilm_8", "minilm_512")  # downloaded as ONNX, so no exporter is involved


def import_onnx(entry: Entry) -> None:
    command: list[str | Path] = [SOFTNEURO, "import-onnx", entry.onnx, entry.path("dnn")]
    if json.loads(entry.path("json").read_text())["classifier"]:
        command += ["--preprocess", "imagenet", "--postprocess", "classify", "--labels", entry.path("labels.txt")]
    if subprocess.run(command, check=False).returncode != 0:
        sys.exit(f"{entry.onnx} was exported, but could not be imported")


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="./dev zoo", description=__doc__, epilog=f"Models: {', '.join(GROUPS['all'])}. The folder is {ZOO}."
    )
    parser.add_argument(
        "names", nargs="+", choices=[*GROUPS, *GROUPS["all"]], metavar="NAME", help="a model, suite, wide or all"
    )
    parser.add_argument(
        "--exporter",
        choices=["torchscript", "dynamo"],
        default="torchscript",
        help="which of PyTorch's exporters to use (default: %(default)s); dynamo's files are named NAME_dynamo",
    )
    parser.add_argument("--force", action="store_true", help="export again what is there already")
    parser.add_argument("--no-dnn", action="store_true", help="stop at the ONNX file")
    arguments = parser.parse_args()

    for name in dict.fromkeys(model for word in arguments.names for model in GROUPS.get(word, (word,))):
        dynamo = arguments.exporter == "dynamo" and name not in PUBLISHED
        entry = Entry(f"{name}_dynamo" if dynamo else name)
        if arguments.force or not entry.exists:
            from zoo.export import export  # PyTorch takes seconds to import

            try:
                export(name, entry, dynamo)
            except OSError as error:
                sys.exit(f"could not export {name}: {error}")
        if not arguments.no_dnn:
            import_onnx(entry)
        print(entry.onnx if arguments.no_dnn else entry.path("dnn"), flush=True)


if __name__ == "__main__":
    main()
