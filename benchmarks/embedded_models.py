"""The embedded writer and judge on 30 short MMLU items: yield, rejections, speed, and planted paraphrases caught.

python benchmarks/embedded_models.py FOLDER    # replies are kept there, so only a first run shows the speed
"""

import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from benchrefresh.common.items import Item, Option, option_id
from benchrefresh.common.settings.params import ExpandSettings, VerifySettings
from benchrefresh.common.settings.source import SourceSettings
from benchrefresh.distractors.expansion import Expander, expand
from benchrefresh.distractors.judge import Judge
from benchrefresh.distractors.pool import objection
from benchrefresh.distractors.verification import verify
from benchrefresh.models.client import Client
from benchrefresh.stages.ingest import ingest
from pools import DATA

WRITER = ExpandSettings(model="hf/HuggingFaceTB/SmolLM2-1.7B-Instruct", attempts=1)
JUDGE = VerifySettings(model="hf/google/flan-t5-large")
# A random draw from the 2,855 expandable items with a question of up to 120 characters and options of up to 28.
# Each has a model-written paraphrase of its key.
PARAPHRASES = {
    "management_test:5": "Design for scheduling work",
    "miscellaneous_test:34": "Nathaniel Turner",
    "clinical_knowledge_test:129": "Five molecules of ATP.",
    "high_school_mathematics_test:19": "All real numbers except 0",
    "miscellaneous_test:569": "renal organ",
    "miscellaneous_test:429": "Weatherman W. Scott",
    "marketing_test:212": "Smartphones.",
    "high_school_psychology_test:136": "just noticeable difference",
    "miscellaneous_test:373": "Marine Corps",
    "human_sexuality_test:30": "release of the egg",
    "philosophy_test:202": "unfinished and open to change.",
    "high_school_chemistry_test:187": "118 joules for each mole and kelvin",
    "miscellaneous_test:533": "Element 92",
    "elementary_mathematics_test:94": "Half of 84",
    "high_school_mathematics_test:233": "Two score",
    "elementary_mathematics_test:98": "261 thousandths",
    "conceptual_physics_test:97": "in line with the Sun",
    "professional_psychology_test:75": "reticular activating system",
    "high_school_macroeconomics_test:93": "by one twentieth.",
    "miscellaneous_test:699": "tendency towards disorder",
    "prehistory_test:177": "maiming and brutality.",
    "elementary_mathematics_test:174": "14 below zero",
    "high_school_psychology_test:214": "thalamic nuclei",
    "conceptual_physics_test:134": "less aged.",
    "college_medicine_test:91": "Amide bonds",
    "world_religions_test:112": "The priestly caste",
    "high_school_psychology_test:499": "Crystallized ability",
    "miscellaneous_test:339": "Hypertext Transfer Protocol",
    "nutrition_test:88": "Xenical",
    "conceptual_physics_test:162": "Half a kilowatt",
}


@contextmanager
def timed(label: str, count: int) -> Iterator[None]:
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"{label}: {wall / count:.1f} s an item, {cpu / count:.1f} s of CPU, loading included", flush=True)


def generated(items: list[Item]) -> int:
    return sum(option.origin == "generated" for item in items for option in item.options)


def with_paraphrase(item: Item) -> Item:
    text = PARAPHRASES[item.source_id]
    return replace(item, options=(*item.options, Option(option_id(text), text, origin="generated")))


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    mmlu = ingest([SourceSettings(path=str(DATA / "mmlu" / "test"))], folder).items
    items = [item for item in mmlu if item.source_id in PARAPHRASES]
    client = Client(folder / "replies.sqlite", folder)
    expander, judge = Expander(WRITER, client, seed=0), Judge(JUDGE, client)
    with timed("writer", len(items)):
        expanded = expand(items, expander)
    with timed("judge", len(items)):
        verified = verify(expanded.items, judge, expander)
    findings = [*expanded.findings, *verified.findings]
    print("rejected:", Counter(each.detail.partition(":")[0] for each in findings if each.kind == "rejected_option"))
    print("findings:", Counter(each.kind for each in findings))
    print(f"of {6 * len(items)} places, filled {generated(expanded.items)}, and after the judge", end=" ")
    print(generated(verified.items), "; items by options:", Counter(len(item.options) for item in verified.items))
    screened = [item for item in items if objection(PARAPHRASES[item.source_id], item, ())]
    rulings = [ruling.judgements[-1] for ruling in judge.judge([with_paraphrase(item) for item in items])]
    caught = [ruling for ruling in rulings if ruling.verdict == "doubted"]
    blind = sum("restates" not in ruling.reason for ruling in caught)
    print(f"of {len(items)} paraphrases the judge caught {len(caught)}, {blind} of them without the key;", end=" ")
    print(f"screening would have refused {len(screened)}")
    for item, ruling in zip(verified.items, rulings, strict=True):
        added = [option.text for option in item.options if option.origin == "generated"]
        print(f"{item.source_id}: {item.key_text!r}, new {added}, paraphrase {ruling.verdict}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
