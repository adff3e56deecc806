"""Results as Markdown tables and as a chart."""

import statistics
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from bench.measure import OURS, START_UP_PEERS, TUNED
from bench.targets import Figure, Row, Verdict
from model_cases import FLOAT32_TOLERANCE


def table(header: Sequence[str], lines: Sequence[Sequence[str]]) -> str:
    """Padded, so that it also reads well in a terminal."""
    widths = [max(3, *map(len, column)) for column in zip(header, *lines, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]

    def line(cells: Sequence[str]) -> str:
        padded = [cells[0].ljust(widths[0]), *map(str.rjust, cells[1:], widths[1:])]
        return f"| {' | '.join(padded)} |"

    return "\n".join(map(line, [header, rule, *lines]))


def number(value: float | None) -> str:
    return "-" if value is None else f"{value:.0f}" if value >= 100 else f"{value:#.3g}"


def times(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}x"


def comparison(rows: list[Row], figure: str, engines: list[str], ratios: dict[str, Figure]) -> str:
    """A figure for each engine, then the ratios with their geometric means."""
    lines = [
        [row.model, *(number(row.best(figure, [name])) for name in engines), *(times(r(row)) for r in ratios.values())]
        for row in rows
    ]
    columns = [[value for row in rows if (value := ratio(row))] for ratio in ratios.values()]
    means = [times(statistics.geometric_mean(column) if column else None) for column in columns]
    return table(["Model", *engines, *ratios], [*lines, ["Geometric mean", *[""] * len(engines), *means]])


def sections(rows: list[Row], verdicts: list[Verdict]) -> Iterator[str]:
    engines = list(rows[0].results)
    speedups: dict[str, Figure] = {"speed-up": Row.speedup}
    if TUNED in engines:
        speedups["tuned speed-up"] = partial(Row.speedup, ours=TUNED)
    starters = [name for name in engines if name in (OURS, *START_UP_PEERS)]
    for threads in sorted({row.threads for row in rows}):
        chosen = [row for row in rows if row.threads == threads]
        yield f"### {threads} thread{'s' * (threads > 1)}"
        yield "Latency in milliseconds, and the speed-up over the fastest peer:"
        yield comparison(chosen, "median_ms", engines, speedups)
        yield "Load plus first result in milliseconds:"
        yield comparison(chosen, "start_ms", starters, {"speed-up": Row.start_speedup})
        yield "Peak memory added in MiB:"
        yield comparison(chosen, "added_memory_mb", starters, {"share of the leaner": Row.memory_share})

    notes = dict.fromkeys(
        f"- {name} on {row.model}: {result.problem or f'timed, with a relative error of {result.error:.1g}'}"
        for row in rows
        for name, result in row.results.items()
        if result.problem or result.error > FLOAT32_TOLERANCE
    )
    if notes:
        yield "### Missing and inexact results"
        yield "\n".join(notes)
    if verdicts:
        yield "### Targets"
        lines = [[v.title, str(v.threads), number(v.value), v.bound, v.status] for v in verdicts]
        yield table(["Measure (means are geometric)", "Threads", "Result", "Target", "Status"], lines)


def draw_chart(rows: list[Row], path: Path) -> None:
    """Bars of each engine's speed relative to the fastest peer, with a panel for each thread count."""
    from matplotlib import figure, rc_context

    engines = list(rows[0].results)
    colours = {OURS: "#56b4e9", TUNED: "#0b4f8a"}
    colours |= {"onnxruntime": "#e69f00", "openvino": "#009e73", "ncnn": "#cc79a7", "mnn": "#999999"}
    thread_counts = sorted({row.threads for row in rows})
    chart = figure.Figure(figsize=(10, 0.5 + 2.8 * len(thread_counts)), layout="constrained")
    for threads, (panel,) in zip(thread_counts, chart.subplots(len(thread_counts), squeeze=False), strict=True):
        chosen = [row for row in rows if row.threads == threads]
        width = 0.8 / len(engines)
        for place, name in enumerate(engines):
            positions = [index - 0.4 + (place + 0.5) * width for index in range(len(chosen))]
            heights = [row.speedup(name) or 0 for row in chosen]
            bars = panel.bar(positions, heights, width, label=name, color=colours[name])
            if name == (TUNED if TUNED in engines else OURS):
                panel.bar_label(bars, fmt="%.2f", fontsize=8)
        panel.axhline(1, color="black", linewidth=0.6)
        panel.set_xticks(range(len(chosen)), [row.model for row in chosen], rotation=20, ha="right")
        panel.set(title=f"{threads} thread{'s' * (threads > 1)}", ylabel="speed / fastest peer's")
        panel.spines[["top", "right"]].set_visible(False)
    chart.legend(*panel.get_legend_handles_labels(), loc="outside upper center", ncols=len(engines), frameon=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "softneuro"}):  # a small file that diffs well
        chart.savefig(path, metadata={"Date": None})
