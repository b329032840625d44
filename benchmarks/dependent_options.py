"""What becomes of MMLU's items whose options depend on each other, and how many are found with no phrase to go by.

    python benchmarks/dependent_options.py [--data ../shared/data]

For the second part each letter is replaced by one of an invented script, once sparing lone labels and once not.
"""

import argparse
import random
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from string import ascii_letters

from benchrefresh import ingest
from benchrefresh.common.items import Item, source_options
from benchrefresh.sources.options.arrangement import arrangement
from benchrefresh.sources.options.references import referring_places, with_recurrence

KINDS = {
    "all or none": re.compile(r"(?:all|none) (?:of )?(?:the above|above|these|them)(?: options)?\W*", re.IGNORECASE),
    "both A and B": re.compile(
        r"(?:both |n?either )?\(?[a-d]\)? (?:and|n?or|&) \(?[a-d]\)?(?: only)?\W*", re.IGNORECASE
    ),
}


def read(path: Path) -> list[Item]:
    items = []
    for number, row in enumerate(ingest(path)):
        options = source_options(row["options"])
        items.append(Item(str(number), number, row["question"], options, options[row["answer_index"]].id))
    return items


def outcome(item: Item, extend: bool) -> str:
    found = arrangement(item, extend=extend)
    how = "by combinations" if found.combinations else "before a last option" if found.last else "freely"
    return f"left alone: {found.why_left_alone}" if found.why_left_alone else f"extended {how}"


def invented(items: list[Item], replaced: re.Pattern[str]) -> list[Item]:
    script = str.maketrans(ascii_letters, "".join(map(chr, random.Random(0).sample(range(0xA000, 0xA400), 52))))

    def rewritten(text: str) -> str:
        return replaced.sub(lambda word: word[0].translate(script), text)

    return [
        replace(
            item,
            question=rewritten(item.question),
            options=tuple(replace(option, text=rewritten(option.text)) for option in item.options),
        )
        for item in items
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared" / "data")
    items = read(parser.parse_args().data / "mmlu" / "test")
    marked = with_recurrence(items)
    for extend in (False, True):
        print(f"extend={extend}:", dict(Counter(outcome(item, extend) for item in marked).most_common()))
    in_english = [arrangement(item, extend=False).why_left_alone for item in marked]
    for name, replaced in (("labels spared", r"\w{2,}|[e-zE-Z]"), ("labels replaced", r"\w+")):
        found = [referring_places(item) for item in with_recurrence(invented(items, re.compile(replaced)))]
        for kind, pattern in KINDS.items():
            hits = [
                place in places
                for item, places in zip(items, found, strict=True)
                for place, text in enumerate(item.texts)
                if pattern.fullmatch(text)
            ]
            print(f"{name}: {sum(hits)} of {len(hits)} '{kind}' found, {sum(hits) / len(hits):.1%}")
        extra = sum(bool(places) and not english for places, english in zip(found, in_english, strict=True))
        print(f"{name}: {extra} items that are free in English are taken to refer")


if __name__ == "__main__":
    main()
