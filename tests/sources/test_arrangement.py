"""Options that depend on their neighbours: found by structure, left alone, or safely extended."""

import random
import re
from string import ascii_letters

import pytest

from benchrefresh.sources.checks.linting import lint
from benchrefresh.sources.options.arrangement import arrangement, may_move, plainly_negated
from benchrefresh.sources.options.references import referring_places, with_recurrence
from helpers import item

FRUIT = ["pear", "leek", "plum"]
THREE = "Which hold?\nI. It is red.\nII. It is round.\nIII. It is ripe."


@pytest.mark.parametrize(
    "text",
    [
        *(
            "Both 1 and 3",
            "b. and c. above",
            "Any of (a) through (c) would do, as each grows on a tree",
            "all three crops",
        ),
        *("As in (B), but larger", "A+C", "Every crop listed above", "A y C", "a e b", "B och C", "Zarówno A, jak i B"),
        *("ＢとＣ", "①と③", "アとウ", "А и В", "B और C दोनों", "الف و ج", "أ وج", "甲和乙", "１と２", "I and III"),
        *("Keine der genannten", "Nessuna delle precedenti", "上記のいずれでもない", "इनमें से कोई नहीं", "Hiçbiri"),
    ],
)
def test_an_option_that_refers_keeps_the_item_as_it_is(text):
    asked = item(question="Which is a fruit?", options=[*FRUIT, text], key=3)
    assert referring_places(asked) == [3]
    assert not may_move(asked)
    for extend in (False, True):
        assert arrangement(asked, extend=extend)[:2] == ("an option refers to the others", True)


@pytest.mark.parametrize(
    "options",
    [
        ["Go, Rust", "Lua, Perl", "Java, C#", "C, C++"],
        ["most", "few", "all"],
        ["Who paid for all of these drinks?", "Who came?", "Who left?"],
        ["iron", "zinc", "salt", "vitamins A and C"],
        ["Rome", "Bonn", "Oslo", "Washington D.C."],
        ["1 and 4", "3 and 4", "2 and 4", "1 and 2"],
        ["never", "at birth", "in old age", "at 1.2 years"],
        ["Guanine (G)", "Uracil (U)", "Thymine (T)", "Adenine (A)"],
        ["f(a)", "f(b)", "f(a) / f(b)", "(a) / (b)"],
        ["posterior lobe", "middle lobe", "anterior lobe"],
        ["60岁以下", "60岁", "60岁以上都不行"],
    ],
)
def test_an_option_that_stands_alone_is_no_reference(options):
    assert referring_places(item(options=options)) == []


@pytest.mark.parametrize(
    ("question", "options", "keeps_order"),
    [
        ("Kumpi?", ["tosi, tosi", "tosi, väärä", "väärä, tosi", "väärä, väärä"], False),
        ("正しいものはどれか。①甲 ②乙 ③丙", ["①のみ", "①と②", "②と③", "③のみ"], False),
        ("Which?\n(a) tin\n(b) oak\n(c) ash", ["b", "c", "a"], True),
        ("Which?", ["A.Tin", "B.Oak", "C.Ash"], True),
    ],
)
def test_closed_sets_and_letters_are_not_added_to(question, options, keeps_order):
    found = arrangement(item(question=question, options=options), extend=False)
    assert found.why_left_alone
    assert found.keeps_order == keeps_order


def test_a_set_of_options_that_many_items_share_is_left_alone_unless_it_is_numbers():
    items = [item(f"w{n}", f"Väite {n}?", ["kyllä", "ei", "ehkä"]) for n in range(8)]
    items += [item(f"n{n}", f"Montako {n}?", ["1", "2", "3"]) for n in range(8)]
    assert [may_move(each) for each in lint(items, before_expansion=True).items] == [False] * 8 + [True] * 8


@pytest.mark.parametrize(
    ("tail", "key", "is_extended"),
    [
        (["None of the above"], 0, True),
        (["All of these.", "None of these; they are all roots."], 1, True),
        (["None of the above"], 3, False),
        (["All of the above", "None of the above"], 3, False),
        (["Both of these"], 0, False),
        (["All of the above except B"], 0, False),
        (["Both A and B", "None of the above"], 0, False),
    ],
)
def test_only_a_wrong_all_or_none_lets_an_item_be_extended(tail, key, is_extended):
    asked = item(options=[*FRUIT, *tail], key=key)
    found = arrangement(asked, extend=True)
    assert (found.why_left_alone is None) == is_extended
    assert found.last == (tuple(option.id for option in asked.options[3:]) if is_extended else ())
    assert arrangement(asked, extend=False).why_left_alone


@pytest.mark.parametrize(
    ("question", "options", "unused"),
    [
        (THREE, ["I only", "II only", "I and II only", "I, II, and III"],
         ["I and III only", "II and III only", "III only"]),
        (THREE, ["I only.", "II only.", "III only.", "I and III only."],
         ["I and II only.", "I, II and III.", "II and III only."]),
        (THREE, ["I and II", "I and III"], ["II and III"]),
        (THREE, ["I", "II", "II and III", "All of the above"], ["I and II", "I and III", "III"]),
        ("哪些对？①红 ②圆 ③熟", ["①", "①②", "②③", "①②③"], ["①③", "②", "③"]),
        (THREE, ["I, II, III", "II, I, III", "III, I, II"], []),
        (THREE, ["I only", "I or II", "II and III"], []),
        (THREE, ["I only", "I but not II", "II and III"], []),
        (THREE, ["None of the above", "I only", "II and III"], []),
        ("Which valencies has iron?", ["I only", "II only", "II and III"], []),
    ],
)  # fmt: skip
def test_unused_combinations(question, options, unused):
    asked = item(question=question, options=options)
    assert sorted(arrangement(asked, extend=True).combinations) == unused
    assert arrangement(asked, extend=False).combinations == ()


@pytest.mark.parametrize(
    ("question", "is_negated"),
    [
        ("Which of these is NOT a river in the U. K.?", True),
        ("Which animal does not lay eggs?", True),
        ("All of these float except", True),
        ("Which statement is false?", True),
        ("What do we call a number that cannot be divided by two?", False),
        ("Ann did not go. Which day was it?", False),
        ("What happens to a plant which is not watered?", False),
        ("Which triangle has at least two equal sides?", False),
    ],
)
def test_a_question_is_negated_only_where_it_asks_for_the_exception(question, is_negated):
    assert plainly_negated(question) == is_negated


BLANKETS = ["All of the above", "all of the above.", "None of these", "None of the above", "All of these are correct"]
PAIRS = ["Both A and B"] * 5 + ["both A and C", "B and C", "Neither A nor B"]


def benchmark(draws):
    """Lists of options, each with whether it refers to the others. Ordinary texts recur as well."""
    words = ["".join(draws.choices("aeioubcdfglmnprst", k=draws.randint(2, 8))) for _ in range(400)]
    words += ["of", "the", "and", "a", "these", "all"] * 4
    texts = [" ".join(draws.choices(words[: 400 if size == 1 else None], k=size)) for size in [1, 1, 2, 3, 5] * 150]
    for _ in range(draws.randint(400, 800)):
        luck = draws.random()
        tail = [draws.choice(BLANKETS)] if luck < 0.12 else [draws.choice(PAIRS)] if luck < 0.2 else []
        if luck < 0.02:
            tail.insert(0, "Both A and B")
        own = draws.sample(sorted(set(texts)), 4 - len(tail))
        yield " ".join(draws.choices(words, k=9)), own + tail, [False] * len(own) + [True] * len(tail)


@pytest.mark.parametrize("keeps_labels", [True, False])
@pytest.mark.parametrize("seed", range(5))
def test_recurring_references_are_found_in_an_invented_script(seed, keeps_labels):
    draws = random.Random(seed)
    script = str.maketrans(ascii_letters, "".join(map(chr, draws.sample(range(0xA000, 0xA400), 52))))
    replaced = re.compile(r"\w{2,}|[a-z]" if keeps_labels else r"\w+")

    def invented(text):
        return replaced.sub(lambda word: word[0].translate(script), text)

    rows = list(benchmark(draws))
    items = [
        item(f"q{n}", invented(question), list(map(invented, texts))) for n, (question, texts, _) in enumerate(rows)
    ]
    found = {"blanket": [], "pair": [], "own": []}
    for (_, texts, refers), marked in zip(rows, with_recurrence(items), strict=True):
        places = referring_places(marked)
        for place, text in enumerate(texts):
            found["own" if not refers[place] else "pair" if text in PAIRS else "blanket"].append(place in places)
    share = {kind: sum(each) / len(each) for kind, each in found.items()}
    assert min(share["blanket"], share["pair"]) >= 0.9
    assert share["own"] <= 0.005


@pytest.mark.parametrize("extend", [False, True])
def test_every_pairing_of_two_words_is_left_alone(extend):
    pairs = item(options=("High, High", "High, Low", "Low, High", "Low, Low"))
    assert arrangement(pairs, extend=extend).why_left_alone == "its options are a closed set"
