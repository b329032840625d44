"""How often an item keeps its identity when its source is edited, and how often one takes another's.

    python benchmarks/identity.py [--data ../shared/data] [--seed 1]

A tenth of each benchmark is held back as new items and a tenth is deleted. A fifth of the rest is edited, every file is
renamed, and the rows are shuffled or the new items put where the deleted ones stood.
"""

import argparse
import random
import time
import warnings
from collections import Counter
from dataclasses import replace
from pathlib import Path

from benchrefresh import ingest
from benchrefresh.common.items import Item, source_options
from benchrefresh.sources.record import Record, Wording

SOURCES = ("mmlu/test", "mmlu_pro/items.parquet", "layouts/arc.jsonl", "layouts/medqa.jsonl")


def with_typo(text: str, rng: random.Random) -> str:
    place = rng.randrange(len(text))
    return text[:place] + "x" + text[place + 1 :]


def edited(item: Item, rng: random.Random) -> Item:
    question, texts = item.question, list(item.texts)
    kind = rng.choice(["typo", "sentence", "option", "both"])
    if kind in ("typo", "both"):
        question = with_typo(question, rng)
    if kind == "sentence":
        question += " Choose the best one."
    if kind in ("option", "both"):
        texts[rng.randrange(len(texts))] = f"another option {rng.random()}"
    return made(question, texts, item.key_index)


def made(question: str, texts: list[str], key: int) -> Item:
    options = source_options(texts)
    return Item("", 0, question, options, options[key].id)


def numbered(items: list[Item], stem: str, start: int) -> list[Item]:
    return [replace(item, source_id=f"{stem}:{n}", question_id=start + n) for n, item in enumerate(items)]


def trial(items: list[Item], rng: random.Random, *, shuffle: bool) -> str:
    new = set(rng.sample(range(len(items)), len(items) // 10))
    earlier = [item for place, item in enumerate(items) if place not in new]
    deleted = dict(zip(rng.sample(range(len(earlier)), len(new)), sorted(new), strict=True))
    today = [
        (None, items[deleted[place]])
        if place in deleted
        else (place, edited(item, rng) if rng.random() < 0.2 else item)
        for place, item in enumerate(earlier)
    ]
    if shuffle:
        rng.shuffle(today)
    record = Record()
    known = record.identify(numbered(earlier, "old", 0), list)
    started = time.process_time()
    found = record.identify(
        numbered([item for _, item in today], "renamed", len(items)), lambda: [*map(Wording, known)]
    )
    matches = {place: item.question_id for place, item in enumerate(found) if item.question_id < len(items)}
    seconds = time.process_time() - started
    tally: Counter[str] = Counter()
    for place, (truth, item) in enumerate(today):
        kind = "new" if truth is None else "untouched" if item == earlier[truth] else "edited"
        tally[kind] += 1
        tally[f"{kind} in doubt"] += bool(found[place].may_have_been)
        tally[f"{kind} unlinked"] += (
            kind == "edited"
            and place not in matches
            and truth not in (record.entries[found[place].question_id].near or ())
        )
        if place in matches:
            tally[f"{kind} {'kept' if matches[place] == truth else 'mistaken'}"] += 1
    mistaken = ", ".join(f"{tally[f'{kind} mistaken']} {kind}" for kind in ("untouched", "edited", "new"))
    doubts = f"in doubt: {tally['edited in doubt']} edited, {tally['new in doubt']} new"
    return (
        f"{doubts}; edited, and not even near: {tally['edited unlinked']}; "
        f"kept {tally['untouched kept']:,} of {tally['untouched']:,} untouched and {tally['edited kept']:,} of "
        f"{tally['edited']:,} edited; taken for another: {mistaken} (of {tally['new']:,}); {seconds:.1f} s of CPU"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared" / "data")
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    for name in SOURCES:
        with warnings.catch_warnings(action="ignore"):
            rows = ingest(given.data / name)
        distinct = {(row["question"], *sorted(row["options"])): row for row in rows}.values()
        items = [made(row["question"], row["options"], row["answer_index"]) for row in distinct]
        for shuffle in (True, False):
            outcome = trial(items, random.Random(given.seed), shuffle=shuffle)
            print(f"{name}, {'shuffled' if shuffle else 'in place'}: {outcome}", flush=True)


if __name__ == "__main__":
    main()
