"""Writes real items in awkward layouts and legacy encodings, and counts those that are misread with no word.

python benchmarks/layouts.py [--data ../shared/data] [--source mmlu/test] [--show 0]
"""

import argparse
import json
import tempfile
import warnings
from collections import Counter
from pathlib import Path

from benchrefresh import InputError, ingest
from benchrefresh.api.sources import read_source
from benchrefresh.common.items import LETTERS
from benchrefresh.common.text import decode


def labelled(form, options, between="\n"):
    return between.join(form.format(letter, text) for letter, text in zip(LETTERS, options, strict=False))


# Each writes a question, its options and the key's place as one record.
LAYOUTS = {
    "options again in the question": lambda q, o, k: {
        "question": f"{q}\nAnswer Choices: {labelled('({}) {}', o, ' ')}",
        "options": o,
        "answer": LETTERS[k],
    },
    "options again, a line each": lambda q, o, k: {
        "question": f"{q}\n{labelled('{}. {}', o)}\nAnswer:",
        "options": o,
        "answer": LETTERS[k],
    },
    "labels with no space": lambda q, o, k: {
        "question": q,
        "options": labelled("{}.{}", o, "\0").split("\0"),
        "answer": LETTERS[k],
    },
    "only in the question, key in a list": lambda q, o, k: {
        "question": f"{q}\n{labelled('{}．{}', o)}",
        "answer": [LETTERS[k]],
    },
    "only in the question, as bullets": lambda q, o, k: {
        "input": f"{q}\nOptions:\n{labelled('- {1}', o)}",
        "target": o[k],
    },
}


def outcomes(path: Path, items, write, show: int) -> Counter[str]:
    path.write_text("".join(json.dumps({"id": n, **write(*item)}) + "\n" for n, item in enumerate(items)))
    content = read_source(path)
    doubted = {finding.source_id for finding in content.findings if finding.needs_review}
    tally = Counter({"right": 0, "refused": len(content.refused), "wrong, with a finding": 0, "wrong in silence": 0})
    for item in content.items:
        question, options, key = items[int(item.source_id)]
        if (item.question, list(item.texts), item.key_text) == (question, options, options[key]):
            tally["right"] += 1
        elif item.source_id in doubted:
            tally["wrong, with a finding"] += 1
        else:
            tally["wrong in silence"] += 1
            if tally["wrong in silence"] <= show:
                print(
                    f"    {question[-90:]!r} {options} {key}\n    {item.question[-90:]!r} {item.texts} {item.key_index}"
                )
    return tally


def encodings(folder: Path) -> None:
    texts = [path.read_text(encoding="utf-8") for path in sorted(folder.glob("*.csv"))]
    for encoding in ("cp1252", "mac_roman"):
        files = [content for text in texts if not (content := text.encode(encoding, "ignore")).isascii()]
        tally = Counter({"right": 0, "refused": 0, "wrong, with a warning": 0, "wrong in silence": 0})
        for content in files:
            try:
                read = decode(content, "file")
            except InputError:
                tally["refused"] += 1
                continue
            wrong = "wrong, with a warning" if read.caution else "wrong in silence"
            tally["right" if read.text == decode(content, "file", encoding).text else wrong] += 1
        report(f"MMLU's files in {encoding}", tally)


def report(name: str, tally: Counter[str]) -> None:
    print(f"{name}: " + "; ".join(f"{count:,} {outcome}" for outcome, count in tally.items()), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared" / "data")
    parser.add_argument("--source", default="mmlu/test")
    parser.add_argument("--show", type=int, default=0, help="print this many silent misreadings of each layout")
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    rows = ingest(given.data / given.source)
    items = [(row["question"], row["options"], row["answer_index"]) for row in rows if len(row["options"]) > 1]
    with tempfile.TemporaryDirectory() as scratch:
        for name, write in LAYOUTS.items():
            report(name, outcomes(Path(scratch, "items.jsonl"), items, write, given.show))
    encodings(given.data / "mmlu" / "test")


if __name__ == "__main__":
    main()
