"""How often the rules decide an open answer, and how often they and a matcher agree with the data's own marks.

python benchmarks/matching.py [--matcher hf/HuggingFaceTB/SmolLM2-1.7B-Instruct] [--limit 150] [--misses]
"""

import argparse
import csv
import json
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchrefresh.common.items import Item, source_options
from benchrefresh.common.settings.model import ModelSettings
from benchrefresh.models.client import Client
from benchrefresh.scoring.marking import Answer, awaits_matcher, is_right, open_answer
from benchrefresh.scoring.protocols.measuring import ask_matcher

DATA = Path(__file__).parents[2] / "shared" / "data"


class Marked(NamedTuple):
    item: Item
    answer: Answer
    mark: bool  # the data's own
    reply: str

    @property
    def is_accepted(self) -> bool:
        return is_right(self.item, self.answer.option)


def open_item(question: str, key: str) -> Item:
    options = source_options([key])
    return Item("", 0, question, options, options[0].id, open_answer=True)


def mathvision() -> Iterator[Marked]:
    """From whole replies: the data's own extracted answers are not used."""
    rows = map(json.loads, (DATA / "mathvision/items.jsonl").read_text().splitlines())
    items = {row["id"]: open_item(row["question"], row["answer"]) for row in rows if not row["options"]}
    for file in sorted((DATA / "mathvision/replies").iterdir()):
        for row in map(json.loads, file.read_text().splitlines()):
            if item := items.get(row["id"]):
                yield Marked(item, open_answer(item, row["response"]), row["correct"], row["response"])


def natural_questions() -> Iterator[Marked]:
    """An answer is accepted if it matches any of its question's keys."""
    with (DATA / "open_answer/nq301_judged.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            items = [open_item(row["question"], key) for key in json.loads(row["keys"])]
            tried = [
                Marked(item, open_answer(item, row["reply"]), row["acceptable"] == "Yes", row["reply"])
                for item in items
            ]
            yield max(tried, key=lambda each: (each.is_accepted, each.answer.status == "missing"))


def share(marked: list[Marked]) -> str:
    agreed = sum(each.is_accepted == each.mark for each in marked)
    return f"{agreed} of {len(marked)} agree ({agreed / max(len(marked), 1):.1%})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--matcher", help="a model for the answers that rules cannot decide")
    parser.add_argument("--limit", type=int, default=150, help="how many of those it is asked, of each data set")
    parser.add_argument("--misses", action="store_true", help="print where the rules and the mark differ")
    arguments = parser.parse_args()
    for name, marked in (("MATH-Vision", list(mathvision())), ("NQ301", list(natural_questions()))):
        decided = [each for each in marked if each.answer.status == "answered"]
        rest = [each for each in marked if awaits_matcher(each.answer.status, each.answer.text)]
        print(f"{name}: {len(marked)} answers; {len(rest)} left to a matcher")
        print(f"  decided by rules: {share(decided)}")
        print(f"  accepted by rules: {share([each for each in decided if each.is_accepted])}")
        print(f"  no answer: {share([each for each in marked if each.answer.status == 'unparsed'])}")
        for each in decided if arguments.misses else ():
            if each.is_accepted != each.mark:
                print(f"    key {each.item.key_text!r}, marked {each.mark}: {each.reply[-120:]!r}")
        if arguments.matcher:
            drawn = random.Random(0).sample(rest, min(arguments.limit, len(rest)))
            with tempfile.TemporaryDirectory() as folder:
                client = Client(Path(folder, "replies.sqlite"), Path(folder))
                matcher = ModelSettings(model=arguments.matcher, max_tokens=4)
                answers = ask_matcher([(each.item, each.answer) for each in drawn], matcher, client)
            ruled = [each._replace(answer=new) for each, new in zip(drawn, answers, strict=True) if new.option]
            print(f"  matcher, on {len(drawn)} ({sum(each.mark for each in drawn)} marked right): {share(ruled)}")
            print(f"  accepted by the matcher: {share([each for each in ruled if each.is_accepted])}")


if __name__ == "__main__":
    main()
