"""Draws the speed-ups in the `--json` files of run.py and models.py as an SVG."""

import argparse
import json
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

FASTER, SLOWER = "#2a6f97", "#c1440e"


def draw(speedups: dict[str, float], title: str) -> Figure:
    """One bar for each program, from XLA's speed, on a logarithmic axis."""
    figure = Figure(figsize=(8, 1 + 0.19 * len(speedups)), layout="constrained")
    axes = figure.subplots()
    values = list(speedups.values())
    colors = [FASTER if value >= 1 else SLOWER for value in values]
    bars = axes.barh(list(speedups), [value - 1 for value in values], left=1, color=colors)
    axes.bar_label(bars, [f"{value:#.3g}".rstrip(".") for value in values], padding=2, fontsize=7)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(title=title, xlabel="XLA's time over ours", xscale="log")
    axes.set(xlim=(min(*values, 1) / 1.4, max(*values, 2) * 1.4), ylim=(len(values), -1))
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.tick_params(axis="y", labelsize=8, length=0)
    axes.spines[["top", "right", "left"]].set_visible(False)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", type=Path)
    parser.add_argument("--output", "-o", type=Path, required=True)
    parser.add_argument("--title", default="Speed-up over XLA")
    options = parser.parse_args()
    rows = [row for path in options.tables for row in json.loads(path.read_text())["programs"]]
    speedups = {row["name"]: row["speedup"] for row in rows if "speedup" in row}
    if not speedups:
        parser.error("no program has a speed-up")
    # Text stays text, and equal figures give equal files.
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "", "text.parse_math": False}):
        draw(speedups, options.title).savefig(options.output, metadata={"Date": None})


if __name__ == "__main__":
    main()
