"""The readers on MMLU-Pro's four published logs, and on 200 of their replies that two readers read differently.

    python benchmarks/readers.py

reader_labels.csv is model-labelled: the option that each reply commits to, or none.
"""

from collections import Counter
from pathlib import Path

from benchrefresh import score
from harness import SHARED
from helpers import read_csv

READERS = {
    "mmlu-pro-first": {"reader": "mmlu-pro-first"},
    "mmlu-pro": {"reader": "mmlu-pro"},
    "default": {},
}


def main():
    rows = read_csv(Path(__file__).with_name("reader_labels.csv"))
    labels = {(row["model"], row["question_id"]): row["label"] for row in rows}
    agreed = Counter()
    for log in sorted((SHARED / "mmlu_pro" / "logs").iterdir()):
        for reader, settings in READERS.items():
            scored = score(log, guess=True, **settings)
            figures = scored.record()
            print(
                f"{scored.model:28}{reader:16}{figures['correct']:6,} right of {figures['items']:,}, "
                f"{figures['unanswered']:5,} unanswered, {figures['accuracy']:.2%} with guessing"
            )
            for each in scored.readings:
                if (label := labels.get((scored.model, each.item.source_id))) is not None:
                    agreed[reader, bool(label)] += each.letter == label
    with_answer = sum(map(bool, labels.values()))
    for reader in READERS:
        print(
            f"{reader}: agrees with {agreed[reader, True]} of {with_answer} labels that name an option, and "
            f"{agreed[reader, False]} of {len(labels) - with_answer} that name none"
        )


if __name__ == "__main__":
    main()
