"""Runs every linter on the given files, or on all of the project's. `./dev lint` prepares what it needs."""

import functools
import hashlib
import json
import os
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build/release"
# An empty file for each input on which clang-tidy found nothing.
CLEAN = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "softneuro/clang-tidy"
TIDY = "clang-tidy-19"
SCRIPTS = (ROOT / "dev", ROOT / ".ci/run")
HEADERS, SOURCES = (".h", ".hpp"), (".c", ".cpp")


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def project_files() -> list[Path]:
    names = output_of("git", "ls-files", "--cached", "--others", "--exclude-standard").splitlines()
    return [ROOT / name for name in names if (ROOT / name).is_file()]


@functools.cache
def built_path(name: str) -> Path:
    return (BUILD / name).resolve()


def includes_by_source() -> dict[Path, set[Path]]:
    """Each compiled source and all that it read, itself included, as the last build recorded."""
    includes: dict[Path, set[Path]] = defaultdict(set)
    for record in output_of("ninja", "-C", BUILD, "-t", "deps").split("\n\n"):
        if paths := [built_path(line.strip()) for line in record.splitlines()[1:]]:
            includes[paths[0]].update(paths)
    return includes


def commands_by_source() -> dict[Path, str]:
    commands: dict[Path, str] = defaultdict(str)
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        commands[built_path(entry["file"])] += entry["command"].replace(str(ROOT), "")
    return commands


@functools.cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def tidy_one(path: Path, key: str | None) -> bool:
    if key and (CLEAN / key).exists():
        return True
    done = subprocess.run([TIDY, "-p", BUILD, "--quiet", path], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        print(done.stdout or done.stderr, flush=True)
    elif key:
        (CLEAN / key).touch()
    return done.returncode == 0


def tidy(files: list[Path]) -> bool:
    """A header is checked through the sources that include it, or alone if none of `files` does."""
    includes, commands = includes_by_source(), commands_by_source()
    version = output_of(TIDY, "--version").splitlines()[0]

    def key(source: Path) -> str:
        settings = [folder / ".clang-tidy" for folder in source.parents if (folder / ".clang-tidy").exists()]
        contents = sorted(map(digest, [*includes[source], *settings]))
        return hashlib.sha256(repr((version, commands[source], contents)).encode()).hexdigest()

    keys: dict[Path, str | None] = {path: key(path) for path in files if path in commands and path in includes}
    covered = {header for source in keys for header in includes[source]}
    # The SIMD templates have no sources but generated ones, of which one ISA's are enough for most.
    for source in sorted((path for path in commands if path.is_relative_to(BUILD)), reverse=True):
        if not (includes[source] - covered).isdisjoint(files):
            keys[source] = key(source)
            covered |= includes[source]
    keys |= {path: None for path in files if path not in covered}
    CLEAN.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return all(list(pool.map(tidy_one, keys, keys.values())))


def passes(*command: str | Path) -> bool:
    return subprocess.run(command, cwd=ROOT, check=False).returncode == 0


def main() -> None:
    files = [Path(name).resolve() for name in sys.argv[1:]] or project_files()
    cpp = [path for path in files if path.suffix in HEADERS + SOURCES]
    python = [path for path in files if path.suffix == ".py"]
    scripts = [path for path in files if path in SCRIPTS or path.suffix == ".sh"]
    results = {}
    if cpp:
        results["clang-format"] = passes("clang-format-19", "--dry-run", "--Werror", *cpp)
        results["clang-tidy"] = tidy(cpp)
    if python:
        results["ruff check"] = passes(sys.executable, "-m", "ruff", "check", "--quiet", *python)
        results["ruff format"] = passes(sys.executable, "-m", "ruff", "format", "--quiet", "--diff", *python)
        results["mypy"] = passes(sys.executable, "-m", "mypy", "--no-error-summary")  # pyproject.toml lists its files
    if scripts:
        results["shellcheck"] = passes("shellcheck", *scripts)
    for linter, passed in results.items():
        print(f"{linter}: {'passed' if passed else 'FAILED'}")
    sys.exit(not all(results.values()))


if __name__ == "__main__":
    main()
