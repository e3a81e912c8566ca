"""Keeps a benchmark run as docs/benchmarks.csv, and fills docs/benchmarks.md and docs/benchmarks.svg from that file.

Usage: publish.py [TOOLKIT.json... --newer NEWER.json...]

In the page, a marker `<!-- SUITES: PATTERN -->` takes those suites' rows whose "job / peer" has the pattern.
"""

import argparse
import csv
import json
import math
import re
from html import escape
from pathlib import Path

DOCS = Path(__file__).resolve().parents[2] / "docs"
COLUMNS = ["suite", "job", "ours_us", "peer", "peer_us", "ratio", "ratio_with_newer_cccl", "spread", "note"]
Row = dict[str, str]

# The chart's bars: a label, a suite, and a pattern that finds one row.
BARS = [
    ("Solver step, 2003 unknowns / the same kernel on CUB", "solver", "^bcsstk13 / the same"),
    ("Solver step, 2003 unknowns / cuSPARSE and cuBLAS", "solver", "^bcsstk13 / cuSPARSE"),
    ("Solver step, 17 million unknowns / the same kernel on CUB", "solver", r"256\^3 / the same"),
    ("Sparse product, mean of 11 matrices / cuSPARSE", "sparse", r"mean of \d+, plan"),
    ("Sparse product, the worst of them / cuSPARSE", "sparse", "^power law 4000000, plan /"),
    ("Add and RMSNorm, 32768 rows / by hand", "norms", "RMSNorm, 32768 x 4096"),
    ("Add and RMSNorm, one row / by hand", "norms", "RMSNorm, 1 x 4096"),
    ("Softmax, 4096 rows / by hand", "softmax", "^softmax, 4096 x 50257"),
    ("Sum by 4096 unsorted keys / sorting with CUB", "keys", r"^2\^12 keys, uniform / CUB"),
    ("Sum by 4096 unsorted keys / float atomics", "keys", r"^2\^12 keys, uniform / float"),
    ("k-means step / float atomics", "keys", "k-means"),
    ("Sum of a million floats / CUB", "array", r"^float sum of 2\^20 /"),
]


def load(paths: list[Path]) -> dict[tuple[str, str, str], Row]:
    """A job has a row for each peer. Of warps and blocks it has one, whose fastest peer may differ between runs."""
    rows = [
        {name: str(value) for name, value in row.items()} for p in paths for row in json.loads(p.read_text())["rows"]
    ]
    return {(row["suite"], row["job"], "" if row["suite"] in ("warp", "block") else row["peer"]): row for row in rows}


def merged(toolkit_paths: list[Path], newer_paths: list[Path]) -> list[Row]:
    toolkit, newer = load(toolkit_paths), load(newer_paths)
    ratios = {key: row["ratio"] for key, row in newer.items()}
    only_newer = {key: row | {"ratio": ""} for key, row in newer.items() if key not in toolkit}
    return [row | {"ratio_with_newer_cccl": ratios.get(key, "")} for key, row in (toolkit | only_newer).items()]


def chosen(rows: list[Row], suites: str, pattern: str) -> list[Row]:
    found = [r for r in rows if r["suite"] in suites.split() and re.search(pattern, f"{r['job']} / {r['peer']}")]
    if not found:
        raise SystemExit(f"no row of '{suites}' matches '{pattern}'; nothing was written")
    return found


def ratio_of(row: Row) -> float:
    return float(row["ratio"] or row["ratio_with_newer_cccl"])


def table(rows: list[Row]) -> str:
    """A job's rows share a line, so that its time stands once."""
    lines = ["| job | time, us | the peer's time over that |", "|---|---|---|"]
    for job in dict.fromkeys(row["job"] for row in rows):
        own = [row for row in rows if row["job"] == job]
        note = f" ({own[0]['note']})" if own[0]["note"] else ""
        peers = "; ".join(f"**{ratio_of(row):.2f}** {row['peer']}" for row in own)
        lines.append(f"| {job}{note} | {float(own[0]['ours_us']):.4g} | {peers} |")
    return "\n".join(lines)


def chart(rows: list[Row]) -> str:
    """Bars from 1, on a logarithmic axis."""
    middle, bottom = 490, 44 + 26 * len(BARS)
    parts = [
        f"<svg xmlns='http://www.w3.org/2000/svg' width='800' height='{bottom + 12}' font-family='sans-serif' "
        "font-size='13'><rect width='100%' height='100%' fill='white'/>",
        "<text x='10' y='22' font-weight='bold'>Job / peer</text>",
        f"<text x='{middle}' y='22' text-anchor='middle' font-weight='bold'>Speed-up on an H100</text>",
    ]
    for line, (label, suite, pattern) in enumerate(BARS):
        ratio, y = ratio_of(chosen(rows, suite, pattern)[0]), 42 + 26 * line
        end = middle + 100 * math.log2(ratio)
        colour = "#0072b2" if ratio >= 0.995 else "#d55e00"
        parts += [
            f"<text x='10' y='{y + 13}'>{escape(label)}</text>",
            f"<rect x='{min(middle, end):.1f}' y='{y}' width='{abs(end - middle):.1f}' height='18' fill='{colour}'/>",
            f"<text x='{max(middle, end) + 6:.1f}' y='{y + 13}'>{ratio:.2f}</text>",
        ]
    return "\n".join([*parts, f"<path d='M{middle} 34V{bottom}' stroke='black'/></svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("toolkit", type=Path, nargs="*", help="runs against the toolkit's CUB. Default: the kept run")
    parser.add_argument("--newer", type=Path, nargs="+", default=[], help="runs against a newer CCCL")
    arguments = parser.parse_args()
    data, page = DOCS / "benchmarks.csv", DOCS / "benchmarks.md"
    rows = merged(arguments.toolkit, arguments.newer) or list(csv.DictReader(data.read_text().splitlines()))

    def fill(found: re.Match[str]) -> str:
        return f"{found[1]}{table(chosen(rows, found[2], found[3]))}\n<!-- end -->"

    text = re.sub(r"(<!-- ([a-z -]+): ([^\n]*) -->\n).*?<!-- end -->", fill, page.read_text(), flags=re.DOTALL)
    (DOCS / "benchmarks.svg").write_text(chart(rows))
    page.write_text(text)
    with data.open("w", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    main()
