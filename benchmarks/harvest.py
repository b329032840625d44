"""Harvests MATH-Vision's open items from nine models, and counts the mistakes of the six others that the options hold.

python benchmarks/harvest.py [SPLITS]

Each split of the models is a whole run. Where too few wrong answers were given, a stand-in writer adds numbers near
the key, as a real one does. There is no judge.
"""

import csv
import random
import re
import sys
import tempfile
from pathlib import Path
from statistics import mean

from benchrefresh.distractors.shortcuts.estimates import accuracy, best_guesser
from benchrefresh.distractors.shortcuts.guessers import Choices, guess
from benchrefresh.scoring.protocols.open_answers import read_open
from harness import SHARED, StandIn
from helpers import ProjectFolder, read_csv
from standin import distractors

MEMBERS, OPTIONS = 9, 5


def near_the_key(call):
    key, spread = call.data["correct_answer"], list(call.data["spread"].values())
    if not (number := re.search(r"\d+", key)):
        return distractors([])
    steps = [*range(-1, -spread[0] - 1, -1), *range(1, spread[1] + 1)]
    return distractors(key.replace(number[0], str(abs(int(number[0]) + step)), 1) for step in steps)


def released(rows, members, folder, server):
    project = ProjectFolder(Path(folder) / "project")
    # The pictures of most of these items are not in the data, and no model is shown the question here.
    questions = [re.sub(r"<image\d+>", "", row["question"]) for row in rows]
    project.set_source(
        [
            {"id": row["id"], "question": f"{text} ({row['id']})", "answer": row["answer"]}
            for row, text in zip(rows, questions, strict=True)
        ]
    )
    with (project.root / "data/answers/open.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, ["id", *members], extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
    project.panel |= {"members": [{"answers": "data/answers/open.csv"}], "max_correct": 2}
    project.params["expand"] = server.model("openai/writer", options=OPTIONS)
    project.run()
    return project.by_id()


def share_held(rows, items, others):
    held = [
        any(
            read_open(row[name], text).verdict == "right"
            for text in item["options"]
            if text != item["options"][item["answer_index"]]
        )
        for row in rows
        if (item := items.get(row["id"]))
        for name in others
        if read_open(row[name], row["answer"]).verdict == "wrong"
    ]
    return sum(held) / len(held)


def main():
    rows = read_csv(SHARED / "mathvision" / "open_answers.csv")
    models = list(rows[0])[3:]
    for seed in range(int(sys.argv[1]) if sys.argv[1:] else 3):
        order = random.Random(seed).sample(models, len(models))
        with tempfile.TemporaryDirectory() as folder, StandIn(keep_calls=False) as server:
            server.script = near_the_key
            items = released(rows, order[:MEMBERS], folder, server)
        shown = [Choices(item["options"], item["answer_index"]) for item in items.values()]
        hits = guess(shown, trees=True)
        origins = [origin for item in items.values() for origin in item["option_origins"] if origin != "source"]
        print(
            f"split {seed}: {len(items)} items, {origins.count('harvested') / len(origins):.0%} harvested options; "
            f"they hold {share_held(rows, items, order[MEMBERS:]):.1%} of the other models' mistakes; "
            f"blind {accuracy(hits[best_guesser(hits)])} by {best_guesser(hits)}, "
            f"chance {mean(1 / len(each.texts) for each in shown):.1%}",
            flush=True,
        )


if __name__ == "__main__":
    main()
