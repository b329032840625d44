"""Runs docs/guides/build.md, MMLU-Pro's recipe as one project: python benchmarks/recipe.py [FOLDER]

Every model is a stand-in. The writer replays MMLU-Pro's real distractors; for an item that MMLU-Pro lacks it varies the
key's number, or borrows other items' options. The judge knows the keys. The members replay eight models' recorded
answers to MMLU, and to the open items that MMLU-Pro took. So this shows routing, cost and thinning, and not quality.
"""

import csv
import json
import random
import re
import subprocess
import sys
import tempfile
import warnings
from collections import Counter, defaultdict
from pathlib import Path

import pyarrow.parquet as pq

from benchrefresh import ingest
from core import show, two_panels
from harness import SHARED, StandIn
from helpers import read_csv
from manual import REPOSITORY, environment, script
from standin import distractors, number, verdicts

NUMBER = re.compile(r"\d+(?:\.\d+)?")
MODELS = ("terra", "luna", "mini", "lite")


def plain(text):
    return " ".join(text.split())


class Members:
    def __init__(self):
        self.letters, self.open = defaultdict(list), {}
        for path in (SHARED / "mmlu_answers").glob("*.csv"):
            for row in read_csv(path):
                letters = [
                    row[name].strip() for name in sorted(row) if name not in ("question", "choices", "answer", "")
                ]
                self.letters[plain(row["question"])[:40]].append((plain(row["question"]), row["choices"], letters))
        for name in ("theoremqa_test.json", "scibench"):
            with warnings.catch_warnings(action="ignore"):  # the run gives them again
                self.open |= {
                    plain(row["question"]): row["options"][0] for row in ingest(SHARED / "open_answer" / name)
                }
        answers, (names, _) = (
            {row["question_id"]: row for row in read_csv(SHARED / "mmlu_pro" / "answers.csv")},
            two_panels(),
        )
        self.given = {}
        for row in pq.read_table(SHARED / "mmlu_pro" / "items.parquet").to_pylist():
            if key := self.open.get(plain(row["question"])):
                texts = dict(zip("ABCDEFGHIJ", row["options"], strict=False)) | {row["answer"]: key}
                self.given[plain(row["question"])] = [
                    texts.get(answers[str(row["question_id"])][name]) for name in names
                ]

    def __call__(self, call):
        settings = json.dumps({key: value for key, value in call.body.items() if key not in ("messages", "contents")})
        seat = 2 * next(n for n, name in enumerate(MODELS) if f"-{name}" in call.model) + ("high" in settings.lower())
        prompt, options = plain(call.prompt), call.options
        for length in (40, *range(1, 40)) if options else ():
            rows = [row for row in self.letters.get(prompt[:length], ()) if prompt.startswith(row[0])]
            if rows:
                _, _, letters = max(
                    rows, key=lambda row: (len(row[0]), sum(text in row[1] for text in options.values()))
                )
                return f"Answer: {letters[seat] or 'none'}"
        question = max((each for each in self.open if each in prompt), key=len, default=None)
        if question is None:
            return "Answer: A"
        draws, key = random.Random(number(question, seat)), self.open[question]
        made_up = key if draws.random() < 0.45 else NUMBER.sub(lambda found: varied(found[0], draws), key, count=1)
        return f"Answer: {self.given.get(question, [None] * 8)[seat] or made_up}"


class Replay:
    def __init__(self):
        self.members = Members()
        added = {int(row["question_id"]): row["added"] for row in read_csv(SHARED / "mmlu_pro" / "lineage.csv")}
        self.real = defaultdict(list)
        for row in pq.read_table(SHARED / "mmlu_pro" / "items.parquet").to_pylist():
            # An item with no lineage is not MMLU's, so all of its wrong options were generated.
            letters = added.get(row["question_id"], "ABCDEFGHIJ")
            texts = dict(zip("ABCDEFGHIJ", row["options"], strict=False))
            del texts["ABCDEFGHIJ"[row["answer_index"]]]
            self.real[plain(row["question"])] += [text for letter, text in texts.items() if letter in letters]
        self.spare = sorted({text for texts in self.real.values() for text in texts if len(text) < 60})
        self.keys = mmlu_keys()
        self.asked = set()  # each call's question and options
        self.calls = Counter()

    def __call__(self, call):
        if any(f"-{name}" in call.model for name in MODELS):
            self.calls["member"] += 1
            return self.members(call)
        data = call.data
        options = data["options"]
        self.asked.add((data["question"], frozenset(options.values() if isinstance(options, dict) else options)))
        role = "solution" if "correct_letter" in data else "check" if "solution" in data else call.role
        self.calls[role] += 1
        if role == "writer":
            self.keys[plain(data["question"])].add(data["correct_answer"])
            return distractors(self._options(data))
        if role == "judge":
            return verdicts(call, self.keys[plain(data["question"])].__contains__)
        return json.dumps({"steps": "A stand-in's steps."} if role == "solution" else {"reason": "", "sound": True})

    def _options(self, data):
        real = [text for text in self.real.get(plain(data["question"]), ()) if text not in data["taken"]]
        if real and not data["taken"]:
            return real
        draws, key = random.Random(json.dumps(data)), data["correct_answer"]
        if NUMBER.search(key) and len(key) < 30:
            return [NUMBER.sub(lambda found: varied(found[0], draws), key, count=1) for _ in range(data["wanted"])]
        return draws.sample(self.spare, data["wanted"])


def varied(number, draws):
    decimals = len(number.partition(".")[2])
    return f"{float(number) * draws.uniform(0.3, 2) + draws.randrange(12) / 10**decimals:.{decimals}f}"


def mmlu_keys():
    keys = defaultdict(set)
    for path in (SHARED / "mmlu").glob("*/*.csv"):
        with path.open(newline="", encoding="utf-8") as file:
            for question, *texts, letter in csv.reader(file):
                keys[plain(question)].add(texts["ABCD".index(letter)].strip())
    return keys


def report(release, replay):
    full, hard, validation, findings = (
        pq.read_table(release / f"{name}.parquet").to_pylist() for name in ("full", "hard", "validation", "findings")
    )
    easy = [row for row in full if row["hard"] is False]  # an undecided item may yet prove hard
    shown = defaultdict(list)
    for question, options in replay.asked:
        shown[question].append(options)
    paid_for = [row for row in easy if any(set(row["options"]) <= each for each in shown.get(row["question"], ()))]
    new = [
        (row["question"], text)
        for row in hard
        for text, origin in zip(row["options"], row["option_origins"], strict=True)
        if origin == "generated"
    ]
    replayed = sum(text in map(str.strip, replay.real.get(plain(question), ())) for question, text in new)
    print(f"{len(full):,} items, {len(hard):,} of them hard, in {len({row['category'] for row in hard})} categories")
    print(
        "hard items by source:",
        dict(
            Counter(
                row["source"]
                for row in pq.read_table(release / "ledger.parquet").to_pylist()
                if (row["reason"] or "").startswith("hard")
            )
        ),
    )
    print(
        "undecided:",
        len(full) - len(hard) - len(easy),
        "harvested options:",
        sum(row["option_origins"].count("harvested") for row in full),
    )
    print("hard items by options:", dict(Counter(len(row["options"]) for row in hard).most_common()))
    print(f"{len(new):,} generated options, {replayed:,} of them MMLU-Pro's; calls: {dict(replay.calls)}")
    print(f"easy items that the writer or the judge saw: {len(paid_for)} of {len(easy):,}")
    print("easy items by options:", dict(Counter(len(row["options"]) for row in easy)))
    print(f"validation: {len(validation)} items,", dict(Counter(row["category"] for row in validation)))
    print("validation by options:", dict(Counter(len(row["options"]) for row in validation)))
    print(
        "not expanded:",
        dict(Counter(row["detail"] for row in findings if row["kind"] == "not_expanded")),
    )
    for warning in json.loads((release / "manifest.json").read_text())["warnings"]:
        print("warning:", warning)
    if paid_for or not all(row["cot_content"].endswith(f"({row['answer']}).") for row in validation):
        sys.exit("The recipe paid for an easy item, or a worked solution does not end in its key.")


def main(folder):
    with StandIn(keep_calls=False) as server:
        server.script = replay = Replay()
        variables = environment(server) | {
            "PREFECT_HOME": f"{folder}/prefect",
            "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "600",
        }
        commands = script(REPOSITORY / "docs/guides/build.md")
        folder.mkdir(exist_ok=True)
        subprocess.run(["bash", "-c", commands], cwd=folder, env=variables, check=True)
        report(folder / "mmlu-next" / "data" / "release", replay)
        show(folder / "mmlu-next" / "data" / "release", sets=("hard", "core"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch).absolute())
