"""An item is the same item after its row has moved, its file was renamed or its text was edited."""

import random

import pytest

from benchrefresh.sources.identity import Wording, match_items, with_earlier_ids
from helpers import item

WORDS = [
    "river",
    "stone",
    "cloud",
    "ember",
    "harbour",
    "meadow",
    "lantern",
    "thistle",
    "copper",
    "willow",
    "falcon",
    "marble",
    "orchard",
    "tunnel",
]


def benchmark(rng, count):
    def phrase(length):
        return " ".join(rng.choices(WORDS, k=length))

    return [Wording(f"a:{n}", f"{phrase(9)}?", tuple(phrase(3) for _ in range(4))) for n in range(count)]


@pytest.mark.parametrize("seed", range(4))
def test_moves_renames_and_edits_keep_every_item_and_give_none_to_a_newcomer(seed):
    rng = random.Random(seed)
    *earlier, newcomer = benchmark(rng, 41)
    today = [(None, newcomer)]
    for place, old in enumerate(earlier[1:], 1):
        edits = [
            old,
            old._replace(question=f"Which {old.question}"),
            old._replace(question=f"Put wholly otherwise, number {place}?"),
            old._replace(texts=old.texts[::-1]),
            old._replace(question=old.question.upper(), texts=("mended", *old.texts[1:])),
        ]
        today.append((place, rng.choice(edits)))
    rng.shuffle(today)
    stem = rng.choice("ab")
    matches = match_items([new._replace(source_id=f"{stem}:{n}") for n, (_, new) in enumerate(today)], earlier)
    assert matches == {place: old for place, (old, _) in enumerate(today) if old is not None}


def test_neither_a_row_nor_a_reused_id_makes_another_item_the_same():
    for source_id in ("quiz:0", "7"):
        earlier = [Wording(source_id, "Is the Nile in Africa?", ("True", "False"))]
        assert match_items([Wording(source_id, "Do whales lay eggs?", ("True", "False"))], earlier) == {}


def test_repeats_are_told_apart_by_file_and_an_edit_in_doubt_is_left_out():
    one = Wording("law:3", "What is 2 + 3?", ("4", "5", "6"))
    assert match_items([one._replace(source_id="art:9"), one._replace(source_id="law:4")], [one]) == {1: 0}
    rivals = [one._replace(source_id=f"new:{n}", question=f"What is 2 + {n}?") for n in (2, 4)]
    assert match_items(rivals, [one]) == {}


def test_a_new_item_never_takes_a_published_number():
    first, second, third = with_earlier_ids([item(question=text) for text in "abc"], {0: 1, 2: 2}, [0, 7, None])
    assert first.question_id == 7
    assert len({0, 7, second.question_id, third.question_id}) == 4
