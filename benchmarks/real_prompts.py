"""The writer's and the judge's prompts on a real model, behind any OpenAI-compatible server.

python benchmarks/real_prompts.py FOLDER --url http://127.0.0.1:18099/v1 --model smollm3

Replies are kept in FOLDER, so a run that is stopped goes on where it was. The writer was tuned on 28 MMLU items, which
are left out. The judge's prompt was tuned on none.
"""

import argparse
import csv
import math
from collections import Counter
from pathlib import Path

from benchrefresh.common.hashing import digest
from benchrefresh.common.items import Item, source_options
from benchrefresh.common.settings.params import ExpandSettings, VerifySettings
from benchrefresh.distractors import pool
from benchrefresh.distractors.expansion import Expander, expand
from benchrefresh.distractors.judge import Judge
from benchrefresh.distractors.shortcuts.estimates import wilson
from benchrefresh.distractors.verification import verify
from benchrefresh.models.client import Client
from benchrefresh.sources.options.arrangement import is_closed_set
from benchrefresh.sources.options.references import is_positional

DATA = Path(__file__).parents[2] / "shared" / "data"
# A model on one CPU core reads and writes a few tokens a second.
LONGEST_QUESTION, LONGEST_OPTION = 200, 40
TUNED_ON = 28
ROLES = ["writer", "judge"]


def mmlu_items(count):
    items = []
    for path in sorted((DATA / "mmlu" / "test").glob("*.csv")):
        with path.open(newline="", encoding="utf-8") as file:
            for number, (question, *texts, key) in enumerate(csv.reader(file), 1):
                texts = [text.strip() for text in texts]
                is_short = len(question) <= LONGEST_QUESTION and max(map(len, texts)) <= LONGEST_OPTION
                if is_short and not is_closed_set(texts, question) and not any(map(is_positional, texts)):
                    options = source_options(texts)
                    items.append(
                        Item(f"{path.stem}:{number}", 0, question.strip(), options, options["ABCD".index(key)].id)
                    )
    return sorted(items, key=lambda item: digest(item.source_id))[TUNED_ON : TUNED_ON + count]


def labelled_items(count):
    """Each item with its distractors that people found right too. Half of the items have one."""
    faulty, sound = [], []
    with (DATA / "also_correct_distractors.csv").open(newline="", encoding="utf-8-sig") as file:
        for row in sorted(csv.DictReader(file), key=lambda row: digest(row["ID"])):
            marked = {row[f"Distractor {n}"] for n in "123" if row[f"D{n}"] == "1"}
            texts = sorted([row["Correct Answer"], *(row[f"Distractor {n}"] for n in "123")], key=digest)
            options = source_options(texts)
            question = f"Which word fits the blank? {row['Question'].replace('<blank>', '____')}"
            item = Item(row["ID"], 0, question, options, options[texts.index(row["Correct Answer"])].id)
            if row["notes"] == "more than one answer":
                faulty.append((item, marked))
            elif not row["notes"] and not marked:
                sound.append((item, marked))
    return [each for pair in zip(faulty, sound, strict=False) for each in pair][:count]


def share(count, total):
    if not total:
        return "0 of 0"
    low, high = wilson(count / total, total, 1.96)
    return f"{count} of {total}, {count / total:.0%} ({low:.0%} to {high:.0%})"


def generated(item):
    return [option for option in item.options if option.origin == "generated"]


def measure_writer(model, client, items, judged):
    expander = Expander(ExpandSettings(**model), client, seed=0)
    result = expand(items, expander)
    calls = sum(len(each.replies) for each in expander.pools.values())
    print(f"\nwriter: {calls} calls, {len(result.candidates)} candidates")
    print("  refused:", dict(Counter(str(each.refusal) for each in result.candidates if each.refusal)))
    if judged:
        result = verify(result.items, Judge(VerifySettings(**model), client), expander)
    print("  places filled:", share(sum(len(generated(item)) for item in result.items), 6 * len(items)))
    print("  items with ten options:", sum(len(item.options) == 10 for item in result.items))
    print("  findings:", dict(Counter(str(each.kind) for each in result.findings)))
    for item in result.items:
        print(f"  {item.source_id}: {item.question} {item.original.texts}, key {item.key_text!r}")
        print("    ", [(option.text, option.mistake) for option in generated(item)])


def measure_judge(model, client, labelled):
    judge = Judge(VerifySettings(**model), client)
    seen = Counter()
    for (item, marked), ruling in zip(labelled, judge.judge([item for item, _ in labelled]), strict=True):
        seen["left alone"] += bool(ruling.description.doubt)
        for option, (verdict, *_) in zip(item.options, ruling.judgements, strict=True):
            seen["key" if option.id == item.key else "right too" if option.text in marked else "wrong", verdict] += 1
    caught, false_alarms = seen["right too", "doubted"], seen["wrong", "doubted"]
    print(f"\njudge: {len(labelled)} items")
    print("  precision:", share(caught, caught + false_alarms))
    print("  recall:", share(caught, sum(len(marked) for _, marked in labelled)))
    print("  all verdicts:", dict(seen))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--url", required=True)
    parser.add_argument("--model", required=True)
    parser.add_argument("--roles", nargs="+", choices=ROLES, default=ROLES)
    parser.add_argument("--items", type=int, default=20, help="for the writer; the judge gets twice as many")
    parser.add_argument("--concurrency", type=int, default=4)
    parser.add_argument("--judged", action="store_true", help="count the places that are filled after the judge")
    given = parser.parse_args()
    pool.SHORTFALL_WORTH_ASKING = math.inf  # a pointed request is for a full item, so it fills no place
    given.folder.mkdir(parents=True, exist_ok=True)
    client = Client(given.folder / "replies.sqlite", given.folder)
    model = {"model": f"openai/{given.model}", "base_url": given.url, "concurrency": given.concurrency}
    model |= {"max_tokens": 800, "timeout": 3600.0}
    if "writer" in given.roles:
        measure_writer(model, client, mmlu_items(given.items), given.judged)
    if "judge" in given.roles:
        measure_judge(model, client, labelled_items(2 * given.items))


if __name__ == "__main__":
    main()
