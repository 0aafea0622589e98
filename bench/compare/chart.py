"""Draws Gyre's lead over the fastest rival, and prints the same figures as Markdown tables, from compare.py's JSON."""

import argparse
import json
import statistics
from pathlib import Path
from typing import Any

from common import RIVALS, YARDSTICKS, Row, lead
from matplotlib import pyplot

# The panels, by column.
TITLES = [
    {"npbench": "NPBench", "gradients": "Gradients"},
    {"core": "Core workloads", "varied": "Other C++ programs", "loops": "Python loops"},
]
BLUE, INK = "#2f6db5", "#333333"


def fastest_rival(row: Row) -> str:
    return min((rival for rival in RIVALS if rival in row), key=lambda rival: row[rival]["us"])


def mean_lead(table: dict[str, Row]) -> float:
    return statistics.geometric_mean(lead(row) for row in table.values())


def draw_suite(axes: Any, title: str, table: dict[str, Row]) -> None:
    rows = sorted(table.items(), key=lambda item: lead(item[1]))
    labels = [f"{name} ({RIVALS[fastest_rival(row)]})" for name, row in rows]
    leads = [lead(row) for _, row in rows]
    axes.barh(labels, [value - 1 for value in leads], left=1, height=0.65, color=BLUE)
    for position, value in enumerate(leads):
        axes.text(1.01, position, f"{value:.1f}×", va="center", transform=axes.get_yaxis_transform())
    tuned = [(lead(row, "tuned"), position) for position, (_, row) in enumerate(rows) if "tuned" in row]
    if tuned:
        axes.scatter(*zip(*tuned, strict=True), marker="D", s=16, color=INK, zorder=3, label="hand-tuned AVX2")
        axes.legend(loc="lower right", frameon=False)
    axes.axvline(1, color=INK, linewidth=0.8)
    axes.set_title(f"{title}: mean {mean_lead(table):.1f}×", loc="left", fontsize=11)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.use_sticky_edges = False
    axes.set_ylim(-0.7, len(rows) - 0.3)
    axes.tick_params(left=False)
    axes.spines[["left", "top", "right"]].set_visible(False)


def markdown(table: dict[str, Row]) -> str:
    headings = {**RIVALS, **YARDSTICKS, "gyre": "Gyre"}
    systems = [system for system in headings if any(system in row for row in table.values())]
    lines = [["Microseconds a call", *(headings[system] for system in systems), "Lead"]]
    lines.append(["---", *["--:"] * (len(systems) + 1)])
    for name, row in table.items():
        lines.append([name, *(f"{row[s]['us']:.0f}" if s in row else "" for s in systems), f"{lead(row):.2f}"])
    lines.append(["geometric mean", *[""] * len(systems), f"{mean_lead(table):.2f}"])
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figures", type=Path, help="from compare.py --json")
    parser.add_argument("chart", type=Path, help="an .svg or .png file to write")
    args = parser.parse_args()
    figures = json.loads(args.figures.read_text())
    print(*(markdown(table) for table in figures["suites"].values()), sep="\n")

    suites = figures["suites"]
    panels = [{title: suites[suite] for suite, title in titles.items() if suite in suites} for titles in TITLES]
    if not (columns := [column for column in panels if column]):
        parser.error(f"{args.figures} has none of the suites that the chart shows")
    heights = [[len(table) + 4 for table in column.values()] for column in columns]
    pyplot.rcParams.update({"font.size": 8, "svg.fonttype": "none", "svg.hashsalt": "gyre"})
    figure = pyplot.figure(figsize=(5 * len(columns), 0.6 + 0.16 * max(map(sum, heights))), layout="constrained")
    for part, column, ratios in zip(
        figure.subfigures(1, len(columns), squeeze=False)[0], columns, heights, strict=True
    ):
        all_axes = part.subplots(len(column), sharex=True, squeeze=False, height_ratios=ratios)[:, 0]
        for axes, (title, table) in zip(all_axes, column.items(), strict=True):
            draw_suite(axes, title, table)
    cores = "one core" if figures["cores"] == 1 else f"{figures['cores']} cores"
    figure.supxlabel(f"Gyre's speed over that of the fastest rival (in brackets). {figures['cpu']}, {cores}", size=9)
    figure.savefig(args.chart, dpi=130, metadata={"Date": None})


if __name__ == "__main__":
    main()
