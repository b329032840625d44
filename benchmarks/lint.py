"""Times `benchrefresh lint` on MMLU-Pro and MMLU, and on each at ten times its size.

    python benchmarks/lint.py [--data ../shared/data] [--repeats 3]

Each of the nine added copies has its words replaced by others of the same length, except for the commonest. So the
large benchmark has ten times the repeats and near repeats, and its copies share little besides numbers and "the".
Last, one item grows tenfold, in texts on which a careless pattern takes quadratic time. That fails the script.
"""

import argparse
import csv
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from string import ascii_letters, ascii_lowercase

import pyarrow as pa
import pyarrow.parquet as pq

from benchrefresh.sources.checks.linting import lint
from harness import SHARED
from helpers import item

FACTOR = 10
LONGER_WORD = re.compile(r"(?<!\\)\b[A-Za-z]{5,}")
KNOWN = ("whitespace_cue", "duplicate_item", "duplicate_option", "too_few_options", "near_duplicate")
REPEATED = ("Word and more ", "\\( ", "(a) ", "figure ")


def reworded(text: str, copy: int) -> str:
    shifted = ascii_lowercase[copy:] + ascii_lowercase[:copy]
    table = str.maketrans(ascii_letters, shifted + shifted.upper())
    return LONGER_WORD.sub(lambda word: word[0].translate(table), text)


def larger_parquet(source: Path, target: Path) -> Path:
    rows = [
        row
        | {
            "question_id": row["question_id"] + 100_000 * copy,
            "question": reworded(row["question"], copy),
            "options": [reworded(option, copy) for option in row["options"]],
        }
        for copy in range(FACTOR)
        for row in pq.read_table(source).to_pylist()
    ]
    pq.write_table(pa.Table.from_pylist(rows), target)
    return target


def larger_folder(source: Path, target: Path) -> Path:
    target.mkdir()
    for path in source.glob("*.csv"):
        with path.open(newline="", encoding="utf-8") as file:
            rows = list(csv.reader(file))
        with (target / path.name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([reworded(cell, copy) for cell in row] for copy in range(FACTOR) for row in rows)
    return target


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed(source: Path, output: Path) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), cpu_seconds()
    subprocess.run(
        [sys.executable, "-m", "benchrefresh", "lint", source, "-o", output], check=True, capture_output=True
    )
    return time.perf_counter() - wall, cpu_seconds() - cpu


def long_item_seconds(piece: str, length: int) -> float:
    text, start = piece * (length // len(piece)), time.process_time()
    lint([item(question=f"{text}?", options=[f"{text}up", f"{text}down", "neither"])])
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default=SHARED)
    parser.add_argument("--repeats", type=int, default=3, help="the quickest run counts")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "findings.csv")
        for name, source, enlarge in (
            ("MMLU-Pro", given.data / "mmlu_pro" / "items.parquet", larger_parquet),
            ("MMLU", given.data / "mmlu" / "test", larger_folder),
        ):
            times = []
            for label, path in ((name, source), (f"{name} x{FACTOR}", enlarge(source, Path(scratch, source.name)))):
                wall, cpu = min(timed(path, output) for _ in range(given.repeats))
                with output.open(newline="", encoding="utf-8-sig") as file:
                    kinds = Counter(row["kind"] for row in csv.DictReader(file))
                found = ", ".join(f"{kinds[kind]:,} {kind}" for kind in KNOWN)
                print(f"{label:<13} {wall:5.1f} s, {cpu:5.1f} s of CPU: {found}", flush=True)
                times.append((wall, cpu))
            (wall, cpu), (large_wall, large_cpu) = times
            print(f"{'ratio':<13} {large_wall / wall:5.1f} x, {large_cpu / cpu:5.1f} x of CPU", flush=True)
    long_item_seconds("warm up ", 100)
    for piece in REPEATED:
        long, short = (long_item_seconds(piece, length) for length in (8_000 * FACTOR, 8_000))
        print(f"one item of {piece!r}, {FACTOR} times as long: {long / short:.1f} x of CPU")
        if long > 3 * FACTOR * short:  # a quadratic pattern gives over 80
            sys.exit("Lint's time is no longer linear in an item's length.")


if __name__ == "__main__":
    main()
