"""Runs docs/guides/maintain.md as written, and checks what it promises: python benchmarks/maintain.py [FOLDER]

The models are stand-ins. The writer borrows other items' options, and the judge knows the source's keys.
"""

import csv
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import pyarrow.parquet as pq

from harness import MMLU, StandIn
from helpers import readable_text
from manual import REPOSITORY, environment, script
from standin import distractors, verdicts

NEW_MEMBER = "gemini-3.5-flash-lite"
SHOWN = ("question", "options", "answer")


def models():
    rows = []
    for name in ("anatomy", "astronomy", "virology", "global_facts"):
        with (MMLU / f"{name}_test.csv").open(newline="", encoding="utf-8") as file:
            rows += [[cell.strip() for cell in row] for row in csv.reader(file)]
    keys = {(row[0], row[1 + "ABCD".index(row[5])]) for row in rows}
    spare = sorted({text for row in rows for text in row[1:5]})

    def reply(call):
        if call.role == "writer":
            draws, texts = random.Random(call.prompt), [call.data["correct_answer"], *call.data["options"]]
            length = len(draws.choice(texts))
            near = sorted(draws.sample(spare, 200), key=lambda text: abs(len(text) - length))
            return distractors(near[: call.data["wanted"]])
        if call.role == "judge":
            return verdicts(call, lambda text: (call.data["question"], text) in keys)
        return None

    return reply


def check(project, calls):
    published = project / "published"
    old, new = (
        {row["question_id"]: row for row in pq.read_table(published / version / "full.parquet").to_pylist()}
        for version in ("v1.0", "v1.1")
    )
    both = old.keys() & new.keys()
    found = {
        "added": new.keys() - both,
        "removed": old.keys() - both,
        "rekeyed": {n for n in both if old[n]["options"] == new[n]["options"] and old[n]["answer"] != new[n]["answer"]},
        "edited": {n for n in both if any(old[n][part] != new[n][part] for part in ("question", "options"))},
    }
    print({kind: len(ids) for kind, ids in found.items()})
    decided = {row["source_id"] for row in pq.read_table(published / "v1.1" / "errata.parquet").to_pylist()}
    untouched = [n for n in both if new[n]["source_id"] not in decided]
    columns = (*SHOWN, "option_ids", "option_origins", "option_writers", "option_verdicts")
    moved = [n for n in untouched if any(old[n][column] != new[n][column] for column in columns)]
    print(f"{len(untouched)} untouched items, of which {len(moved)} differ")

    paid = [new[n]["question"] for n in found["added"] | found["edited"]]
    private = pq.read_table(project / "data/private/full.parquet").to_pylist()
    paid += [
        row["question"] for row in private if "global_facts" in row["source_id"] or row["review_status"] == "corrected"
    ]
    others = [call for call in calls if call.model != NEW_MEMBER]
    questions = [call.prompt if call.role == "voter" else call.data["question"] for call in others]
    needless = [asked for asked in questions if not any(question in asked for question in paid)]
    print("calls after the clone:", dict(Counter((call.model, call.role) for call in calls)))
    print(f"{len(needless)} of them neither for a new or edited item nor by the new member")

    sections = re.split(r"^#+ ", (published / "v1.1" / "CHANGELOG.md").read_text(), flags=re.MULTILINE)
    listed = {
        kind: {int(n) for part in sections if kind in part.split("\n")[0].lower() for n in re.findall(r"\d{9,}", part)}
        for kind in found
    }
    print("the changelog agrees:", listed == found)
    tracked = subprocess.check_output(["git", "ls-files"], cwd=project, text=True).splitlines()
    files = [*(project / name for name in tracked), *published.rglob("*"), *(project.parent / "storage").rglob("*")]
    text = "".join(readable_text(path) for path in files if path.is_file())
    leaked = [row["source_id"] for row in private if row["question"] in text and len(row["question"]) > 30]
    print(f"{len(leaked)} of {len(private)} held-out questions are in git, the default remote or a version")
    if leaked or moved or needless or listed != found or not all(found.values()):
        sys.exit("The guide does not keep its promise.")


def main(folder):
    folder.mkdir(exist_ok=True)
    first, _, second = script(REPOSITORY / "docs/guides/maintain.md").partition("\ngit clone ")
    with StandIn() as server:
        server.script = models()
        subprocess.run(["bash", "-c", first], cwd=folder, env=environment(server), check=True)
        server.take_calls()
        commands = f"set -e\nexport DVC_NO_ANALYTICS=1\ngit clone {second}"
        subprocess.run(["bash", "-c", commands], cwd=folder / "quiz", env=environment(server), check=True)
        check(folder / "colleague", server.calls)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch).absolute())
