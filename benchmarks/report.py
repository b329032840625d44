"""report.html for MMLU in Chromium, beside a report of 100 items: python benchmarks/report.py [PICTURE.png]"""

import sys
import tempfile
import time
from pathlib import Path

from benchrefresh import ingest
from harness import MMLU, SHARED, mmlu_project

# isort: split
from browser import chromium_page

SEARCH = """query => {
    const form = document.getElementById("filters"), started = performance.now();
    form.elements.query.value = query;
    form.dispatchEvent(new Event("input"));
    document.body.offsetHeight;
    return performance.now() - started;
}"""


def mmlu_report(folder, count=None):
    project = mmlu_project(folder)
    project.params["name"] = "mmlu-refresh"
    project.params["sources"][0] |= {
        "name": "MMLU",
        "categories": "mmlu",
        "credit": "Hendrycks et al.",
        "license": "MIT",
    }
    if count:
        project.set_source(ingest(MMLU)[:count])
        project.params["sources"] = ["data/source/items.jsonl"]
    members = [{"answers": str(SHARED / "mmlu_answers"), "protocol": "HELM, 5-shot"}]
    project.panel |= {"sees": "original", "max_correct": 5, "members": members}
    project.run()
    return project.release / "report.html"


def main(picture=None):
    with tempfile.TemporaryDirectory() as scratch:
        reports = [mmlu_report(Path(scratch) / "small", 100), mmlu_report(Path(scratch) / "whole")]
        with chromium_page(viewport={"width": 1130, "height": 1235}) as page:
            page.goto(reports[0].as_uri())  # warms the browser
            for report in reports:
                started = time.monotonic()
                page.goto(report.as_uri())
                opened = time.monotonic() - started
                first, *later = (page.evaluate(SEARCH, query) for query in ("v", "vi", "virus", "the virus is", ""))
                print(f"{report.stat().st_size / 1e6:.1f} MB: opens in {opened:.2f} s;", end=" ")
                print(f"the first search takes {first:.0f} ms, and later ones at most {max(later):.0f} ms")
            if picture:
                page.screenshot(path=picture)


if __name__ == "__main__":
    main(*sys.argv[1:])
