"""An item is the same item after its row has moved, its file was renamed or its text was edited."""

import random
from dataclasses import replace

import pytest

from benchrefresh.sources.record import Record, Wording
from helpers import item, varied_records

METALS = ("Iron", "Copper", "Tin", "Gold")


def numbered(rows, stem, start):
    return [replace(row, source_id=f"{stem}:{n}", question_id=start + n) for n, row in enumerate(rows)]


def later(earlier, today, record=None):
    record = record or Record()
    earlier = record.identify(numbered(earlier, "old", 0), list)
    return record.identify(numbered(today, "new", 1000), lambda: [*map(Wording, earlier)])


@pytest.mark.parametrize("seed", range(4))
def test_moves_renames_and_edits_keep_every_item_and_give_none_to_a_newcomer(seed):
    rng = random.Random(seed)
    *earlier, newcomer = (item("", row["question"], row["choices"]) for row in varied_records(41))
    today = [(None, newcomer)]
    for place, old in enumerate(earlier[1:], 1):
        edits = [
            old,
            replace(old, question=f"Now: {old.question}"),
            replace(old, question=old.question.replace("hold", "holds")),
            replace(old, options=old.options[::-1]),
            item("", old.question.upper(), (*old.texts[:3], "reworded")),
        ]
        today.append((place, rng.choice(edits)))
    rng.shuffle(today)
    found = later(earlier, [new for _, new in today])
    assert [each.question_id if each.question_id < 1000 else None for each in found] == [old for old, _ in today]


@pytest.mark.parametrize(
    ("question", "key", "is_same", "is_in_doubt"),
    [
        ("Which metal, conducts heat best", 1, True, False),
        ("Which metal conducts haet best?", 1, True, False),
        ("Which metal conducts sound best?", 1, False, True),
        ("Which metal conducts sound best?", 0, False, False),
        ("Which metal never conducts heat best?", 1, False, True),
    ],
)
def test_only_a_light_edit_is_the_same_item(question, key, is_same, is_in_doubt):
    old, record = item("", "Which metal conducts heat best?", METALS, 1), Record()
    (new,) = later([old], [item("", question, METALS, key)], record)
    assert (new.question_id == 0, new.was, new.may_have_been) == (
        is_same,
        (old.content_hash,) * is_same,
        (old.content_hash,) * is_in_doubt,
    )
    assert is_same or record.entries[new.question_id].near == [0]


def test_a_wording_that_comes_back_gets_its_id_again_and_no_other_takes_it():
    record, old, other = Record(), item("a:0", "Is the Nile in Africa?"), item("a:0", "Do whales lay eggs?", METALS)
    assert [record.identify([row], list)[0].question_id == 0 for row in (old, other, old)] == [True, False, True]
    assert record.moved_rows() == {"a:0"}


def test_both_sides_of_a_merge_count(tmp_path):
    lines = ""
    for question in ("Which, then?", "Which then?"):
        record = Record()
        record.identify([item(question=question)], list)
        record.save(tmp_path)
        lines += (tmp_path / "record/items.jsonl").read_text()
    (tmp_path / "record/items.jsonl").write_text(lines)
    assert len(Record(tmp_path).entries[0].wordings) == 2
