"""A run on 3,000 and on 30,000 items with 30 KB pictures, and its report: python benchmarks/pictures.py [ITEMS...]"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from benchrefresh.common.files import write_csv
from harness import BIN, measure

# isort: split
from browser import chromium_page
from helpers import ProjectFolder, records

MEMBERS = [f"m{n}" for n in range(8)]
LOADED = "[...document.images].filter((each) => each.naturalWidth).length === 20"


def project_of(folder, count):
    draw, project = np.random.default_rng(0), ProjectFolder(folder)
    rows = []
    for n, row in enumerate(records(count)):
        Image.fromarray(draw.integers(0, 256, (220, 220, 3), np.uint8)).save(folder / f"data/source/{n}.jpg")
        choices = [f"{each:x}" for each in draw.integers(2**20, 2**40, 4)]
        rows.append(row | {"choices": choices, "answer": "ABCD"[n % 4], "image": f"{n}.jpg"})
    project.set_source(rows)
    answers = (
        [row["id"], *(row["answer"] if draw.random() < 0.4 else draw.choice(list("ABCD")) for _ in MEMBERS)]
        for row in rows
    )
    write_csv(folder / "data/answers/votes.csv", ["id", *MEMBERS], answers)
    project.panel |= {"max_correct": "50%", "members": [{"answers": "data/answers/votes.csv"}]}
    project.save()
    return project


def main(counts):
    for count in counts:
        with tempfile.TemporaryDirectory() as scratch:
            project = project_of(Path(scratch) / "project", count)
            print(f"{count:,} items: run {measure(BIN / 'benchrefresh', 'run', cwd=project.root)}", flush=True)
            derive = (BIN / "benchrefresh", "derive", project.release, "--max-correct", 3, "-o", "derived")
            print(f"  derive {measure(*derive, cwd=scratch)}")
            with chromium_page() as page:
                for place in ("", f"#page={count // 20}"):
                    page.goto("about:blank")
                    started = time.monotonic()
                    page.goto((project.release / "report.html").as_uri() + place)
                    while not page.evaluate(LOADED):
                        page.wait_for_timeout(20)
                    print(f"  report.html{place} shows its pictures in {time.monotonic() - started:.1f} s", flush=True)


if __name__ == "__main__":
    main(list(map(int, sys.argv[1:])) or (3000, 30_000))
