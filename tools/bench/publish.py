"""Keeps a benchmark run as docs/benchmarks.csv, and fills the README, docs/benchmarks.md and the chart from that file.

In a page, `<!-- SUITES: PATTERN -->` stands for those suites' rows whose "job / peer" has the pattern. What follows, up
to `<!-- end -->`, becomes a table of them, or within a line the ratio of the only one.
"""

import argparse
import csv
import io
import json
import re
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DATA, CHART = ROOT / "docs/benchmarks.csv", ROOT / "docs/benchmarks.svg"
PAGES = [ROOT / "README.md", ROOT / "docs/benchmarks.md"]
NEWER = {"ours_us_newer_cccl": "ours_us", "ratio_newer_cccl": "ratio"}
COLUMNS = ["suite", "job", "ours_us", "peer", "peer_us", "ratio", *NEWER, "spread", "whole_job", "note"]
Row = dict[str, str]

# A whole job is an application's kernel in the first form that the manual gives, with no search for our launch shape.
# Its peers do the same job without gridfold.
WHOLE_JOBS = {
    "across": r"dot products of \d+ /",
    "extents": "",
    "feature-rows": r"x 64 / a thread|^neighbours|^GroupNorm|launcher",
    "key-jobs": "histogram|particles",
    "keys": "k-means",
    "requests": "",
    "row-jobs": "^RMSNorm to FP8|^each column|^GroupNorm",
    "row-sweep": "rows: the median",
    "scatter": "^splatting",
    "segment-operators": "no plan",
    "selection": "/ by hand",
    "solver": "/ (?!our)",
    "sparse": "^(?!geometric).*, no plan /",
    "statistics": "^BatchNorm|^gradient",
    "stencil": "",
    "top-k": "^routing by groups of experts,|/ CUB",
    "wide-sums": "",
}

# The chart: under each heading, a label, a suite, and a pattern that finds one row.
BARS = {
    "In your kernel / the peer": [
        ("Warp sum / cg::reduce", "warp", "^warp sum, latency"),
        ("Warp maximum / redux.sync by hand", "warp", "^warp maximum"),
        ("Block sum / CUB", "block", "^block of 256, sum, latency"),
        ("Block maximum / redux.sync by hand", "block", "^block of 256, maximum"),
        ("Grid sum / CUB, an atomic and grid.sync()", "grid", "132 x 256, sum /"),
        ("Grid sum of 6 doubles / CUB and grid.sync()", "grid-shapes", "132 x 256, 6 doubles"),
    ],
    "A grid-wide maximum in a single pass": [
        ("65,536 floats / atomics by hand, and a memset", "methods", r"^maximum of 2\^16, single_pass / atomics"),
        ("268 million floats / the same", "methods", r"^maximum of 2\^28, single_pass / atomics"),
        ("A stencil's residual, 47,000 blocks / CUB and an atomic", "stencil", "^47000 blocks, single pass /"),
        ("The same by atomic_reduce", "stencil", "^47000 blocks, atomic_reduce /"),
    ],
    "Child reductions": [
        ("A loop over a million floats / CUB called from a kernel", "child", r"^2\^20 a round, child"),
        ("1,000 requests at once / a work list by hand", "requests", "^1000 ranges of 64"),
        ("100,000 requests at once / the same", "requests", "^100000 ranges of 64"),
    ],
    "Whole jobs": [
        ("Conjugate gradient step, 2003 unknowns / the same kernel on CUB", "solver", "^bcsstk13 / the same"),
        ("The same, 17 million unknowns", "solver", r"256\^3 / the same"),
        ("k-means step / float atomics", "keys", "k-means"),
        ("RMSNorm, the median of 20 widths / by hand", "row-sweep", "^RMSNorm, many rows: the median"),
        ("LayerNorm, the same", "row-sweep", "^LayerNorm, many rows: the median"),
        ("Top-p sampling, 256 rows / by hand", "selection", "^top-p, 256"),
    ],
}


def matches(row: Row, pattern: str) -> bool:
    return re.search(pattern, f"{row['job']} / {row['peer']}") is not None


def load(paths: list[Path]) -> dict[tuple[str, str, str], Row]:
    rows = [{name: str(cell) for name, cell in row.items()} for p in paths for row in json.loads(p.read_text())["rows"]]
    return {(row["suite"], row["job"], row["peer"]): row for row in rows}


def merged(toolkit_paths: list[Path], newer_paths: list[Path]) -> list[Row]:
    """A row that only one run has, as when a peer needs the newer CCCL, leaves the other run's columns empty."""
    toolkit, newer = load(toolkit_paths), load(newer_paths)
    rows = {key: row | {"ours_us": "", "peer_us": "", "ratio": ""} for key, row in newer.items()} | toolkit
    for key, row in rows.items():
        row |= {column: newer.get(key, {}).get(name, "") for column, name in NEWER.items()}
        row["whole_job"] = "yes" if row["suite"] in WHOLE_JOBS and matches(row, WHOLE_JOBS[row["suite"]]) else ""
    return sorted(rows.values(), key=lambda row: row["suite"])


def worse_run(row: Row) -> tuple[float, float]:
    """The lower of the two runs' ratios, and our time in that run."""
    runs = [(row["ratio"], row["ours_us"]), (row["ratio_newer_cccl"], row["ours_us_newer_cccl"])]
    return min((float(ratio), float(time)) for ratio, time in runs if ratio)


def whole_job_spread(rows: list[Row]) -> list[Row]:
    """The suite `whole-jobs`, in which each job stands beside its fastest peer."""
    falling = sorted((row for row in rows if row["whole_job"]), key=worse_run, reverse=True)
    jobs = sorted({(row["suite"], row["job"]): row for row in falling}.values(), key=worse_run)
    places = {"worst": 0, "tenth percentile": len(jobs) // 10, "median": len(jobs) // 2}
    return [
        jobs[place] | {"suite": "whole-jobs", "job": f"the {name} of {len(jobs)}", "note": jobs[place]["job"]}
        for name, place in places.items()
    ]


def chosen(rows: list[Row], suites: str, pattern: str) -> list[Row]:
    found = [row for suite in suites.split() for row in rows if row["suite"] == suite and matches(row, pattern)]
    if not found:
        raise SystemExit(f"no row of '{suites}' matches '{pattern}'; nothing was written")
    return found


def only_ratio(rows: list[Row], suites: str, pattern: str) -> float:
    found = chosen(rows, suites, pattern)
    if len(found) > 1:
        raise SystemExit(f"{len(found)} rows of '{suites}' match '{pattern}', not one; nothing was written")
    return worse_run(found[0])[0]


def table(rows: list[Row]) -> str:
    """A job's rows share a line, so that its time stands once."""
    lines = ["| job | time, us | ratio and peer |", "|---|---|---|"]
    for job in dict.fromkeys(row["job"] for row in rows):
        own = [row for row in rows if row["job"] == job]
        note = f" ({own[0]['note']})" if own[0]["suite"] == "whole-jobs" else ""
        peers = "; ".join(f"**{worse_run(row)[0]:.2f}** {row['peer']}" for row in own)
        lines.append(f"| {job}{note} | {float(f'{worse_run(own[0])[1]:.3g}'):g} | {peers} |")
    return "\n".join(lines)


def filled(page: str, rows: list[Row]) -> str:
    def fill(found: re.Match[str]) -> str:
        marker, suites, pattern, is_table = found.groups()
        text = f"{table(chosen(rows, suites, pattern))}\n" if is_table else f"{only_ratio(rows, suites, pattern):.2f}"
        return f"{marker}{text}<!-- end -->"

    return re.sub(r"(<!-- ([a-z -]+): ([^\n]*?) -->(\n?)).*?<!-- end -->", fill, page, flags=re.DOTALL)


def chart(rows: list[Row], compare: Path) -> str:
    lines = ""
    for heading, bars in BARS.items():
        lines += f"{heading}\n" + "".join(f"{label}\t{only_ratio(rows, *where)}\n" for label, *where in bars)
    with tempfile.TemporaryDirectory() as work:
        ratios, picture = Path(work, "ratios"), Path(work, "chart.svg")
        ratios.write_text(lines)
        subprocess.run([compare, "--bars", ratios, "--chart", picture], check=True)
        return picture.read_text()


def as_csv(rows: list[Row]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("toolkit", type=Path, nargs="*", help="JSON of runs against the toolkit's CCCL. Default: kept")
    parser.add_argument("--newer", type=Path, nargs="+", default=[], help="JSON of runs against a newer CCCL")
    parser.add_argument("--compare", type=Path, default=ROOT / "build/bin/gridfold-compare", help="draws the chart")
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a file would change")
    arguments = parser.parse_args()
    if not arguments.compare.is_file():
        parser.error(f"there is no {arguments.compare}; build gridfold-compare, or name it with --compare")

    rows = merged(arguments.toolkit, arguments.newer) or list(csv.DictReader(DATA.read_text().splitlines()))
    shown = rows + whole_job_spread(rows)
    files = {page: filled(page.read_text(), shown) for page in PAGES}
    files |= {DATA: as_csv(rows), CHART: chart(shown, arguments.compare)}
    for path, text in files.items():
        if not arguments.check:
            path.write_text(text)
        elif path.read_text() != text:
            raise SystemExit(f"{path} does not match the data; run tools/bench/publish.py")


if __name__ == "__main__":
    main()
