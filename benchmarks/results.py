"""The record of every published figure, which is kept in results.json.

A benchmark ends by recording its table, which replaces any earlier one of that name:

    results.record(
        "en-ner",
        ["Test set", "F1", "Sentences"],
        [["CoNLL-2003", 88.36, 3453], ["WikiGold", [76.1, 76.9, 76.5], None]],
        models=["en-ner"],
    )

A cell is text, a number, None for a blank, or a list with one score for each seed. Scores are in
points, from 0 to 100. `models` names every shipped model or encoder that the figures depend on, so
that a test can tell when they are out of date. Commit the code first, since the table is stored
with the current commit.

`make tables` then copies the figures into the docs, as tables.py describes.
"""

import json
import platform
import re
import subprocess
import sys
from pathlib import Path
from statistics import mean, stdev

ROOT = Path(__file__).resolve().parents[1]
RESULTS = ROOT / "benchmarks/results.json"

# A virtual machine calls all of these "AMD EPYC", so they are told apart by family and model.
EPYC_GENERATIONS = {
    ("23", "1"): "Zen 1",
    ("23", "49"): "Zen 2",
    ("25", "1"): "Zen 3",
    ("25", "17"): "Zen 4",
    ("26", "2"): "Zen 5",
}


def record(name, columns, rows, models=(), decimals=None, runs=None):
    """Store one table with what it was measured on, and print it.

    A float is shown with one decimal, unless `decimals` maps its column's name to another count.
    A table that is built up from many long `runs` keeps them, each with its own `commit` and
    `processor`, so that a later call can add to them.
    """
    table = {
        "script": f"benchmarks/{Path(sys.argv[0]).name}",
        "commit": current_commit(),
        "processor": processor(),
        "models": {model: fingerprint(model) for model in models},
        "decimals": decimals or {},
        "columns": list(columns),
        "rows": [[plain(cell) for cell in row] for row in rows],
    }
    if runs:
        table["runs"] = runs
        for fact in ("commit", "processor"):
            *others, last = dict.fromkeys(run[fact] for run in runs.values())
            table[fact] = f"{', '.join(others)} and {last}" if others else last
    # This comes first, so that a table whose rows do not fit its columns is never stored.
    print(as_markdown(table), end="\n\n", flush=True)
    save(load() | {name: table})


def load():
    """Return every table by its name."""
    return json.loads(RESULTS.read_bytes())


def save(tables):
    """Write the tables in the order of their names, with a line for each row, for git to merge."""

    def one_line(value):
        return json.dumps(value, ensure_ascii=False, allow_nan=False)

    blocks = []
    for name, table in sorted(tables.items()):
        facts = [
            f'  "{key}": {one_line(value)},\n' for key, value in table.items() if key != "rows"
        ]
        rows = ",\n".join(f"   {one_line(row)}" for row in table["rows"])
        blocks.append(f' "{name}": {{\n{"".join(facts)}  "rows": [\n{rows}\n  ]\n }}')
    RESULTS.write_bytes(("{\n" + ",\n".join(blocks) + "\n}\n").encode())


def plain(cell):
    """Turn NumPy's numbers into Python's, and drop the digits that no table shows."""
    if hasattr(cell, "tolist"):
        cell = cell.tolist()
    if isinstance(cell, list | tuple):
        return [plain(score) for score in cell]
    return round(cell, 4) if isinstance(cell, float) else cell


def fingerprint(model):
    """Return the start of a shipped model's checksum, which covers its settings and its files."""
    manifest = json.loads((ROOT / "models" / model / "manifest.json").read_bytes())
    return manifest["checksum"][:16]


def current_commit():
    """Return the commit's short hash, and say so if the code that ran differs from it."""

    def git(*arguments):
        return subprocess.check_output(["git", *arguments], cwd=ROOT, text=True).strip()

    commit = git("rev-parse", "--short=7", "HEAD")
    has_changes = git("status", "--porcelain", "--", "*.py")
    return f"{commit} with uncommitted changes" if has_changes else commit


def processor():
    cpuinfo = Path("/proc/cpuinfo")
    facts = {}
    if cpuinfo.exists():
        facts = dict(re.findall(r"^(.+?)\t*: (.*)", cpuinfo.read_text(), re.M))
    name = facts.get("model name") or platform.processor() or platform.machine()
    generation = EPYC_GENERATIONS.get((facts.get("cpu family"), facts.get("model")))
    return f"{name} ({generation})" if generation else name


def as_markdown(table):
    """Return the table in Markdown, with a line below it that says where it comes from."""
    columns = table["columns"]
    lines = [f"| {' | '.join(columns)} |", "|" + "---|" * len(columns)]
    for row in table["rows"]:
        pairs = zip(row, columns, strict=True)
        cells = [as_text(cell, decimals_of(table, column)) for cell, column in pairs]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join([*lines, "", f"<sub>{provenance(table)}</sub>"])


def decimals_of(table, column):
    return table["decimals"].get(column, 1)


def as_text(cell, decimals):
    if cell is None:
        return ""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, int):
        return f"{cell:,}"
    if isinstance(cell, float):
        return f"{cell:,.{decimals}f}"
    if len(cell) == 1:
        return f"{cell[0]:,.{decimals}f} (one seed)"
    return f"{mean(cell):,.{decimals}f} ± {stdev(cell):,.{decimals}f}"


def provenance(table):
    """Say which script made the table, on which processor and at which commit.

    A table with `carried_over` was not recorded by its script, but copied from the docs of the
    commits that first published its rows. The script's next run replaces it.
    """
    script, commit, processor_name = table["script"], table["commit"], table["processor"]
    if table.get("carried_over"):
        sentence = (
            f"Carried over from the docs at {commit}, and not run since. "
            f"It was measured on {processor_name}, and `{script}` measures it again."
        )
    else:
        sentence = f"Measured by `{script}` on {processor_name}, at commit {commit}."
    seed_counts = {len(cell) for row in table["rows"] for cell in row if isinstance(cell, list)}
    if several := sorted(seed_counts - {1}):
        counts = " or ".join(map(str, several))
        sentence += f" A figure with ± is the mean of {counts} seeds, and their standard deviation."
    return sentence
