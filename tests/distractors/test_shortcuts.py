"""Question-blind guessers, the gate, the probe, and the choice that is meant to beat them."""

import json
import random
import sys
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest

from benchrefresh import BenchrefreshError
from benchrefresh.common.items import Option, option_id
from benchrefresh.distractors.choice import choose
from benchrefresh.distractors.shortcuts.estimates import accuracy
from benchrefresh.distractors.shortcuts.gate import has_risen, rise, shortcut_lines
from benchrefresh.distractors.shortcuts.guessers import TREES, Choices, blind_scores, choices, guess
from benchrefresh.distractors.shortcuts.thinning import Options, keep_chances
from helpers import SHARED, item, needs_shared, snapshot, succeed
from standin import Said, distractors


def phrases(draws, count, lengths=(5, 40)):
    return ["".join(draws.choices("klmnopqrstuvw", k=draws.randint(*lengths))) for _ in range(count)]


def expanded(count, new_lengths, seed=0):
    """The source always keys its first option, and the release is shuffled."""
    draws, items = random.Random(seed), []
    for n in range(count):
        source = item(f"q{n}", options=phrases(draws, 4))
        added = [Option(option_id(text), text, origin="generated") for text in phrases(draws, 6, new_lengths)]
        items.append(replace(source, options=tuple(draws.sample([*source.options, *added], 10))))
    return items


@pytest.fixture(scope="module")
def mmlu_pro():
    rows = pq.read_table(SHARED / "mmlu_pro" / "items.parquet").to_pylist()
    return [row for row in rows if len(set(row["options"])) == 10][::8]


@needs_shared
def test_mmlu_pros_leak_is_found_and_random_keys_have_none(mmlu_pro):
    draws = random.Random(0)
    texts = [[text.strip() for text in row["options"]] for row in mmlu_pro]
    real = guess([Choices(each, row["answer_index"]) for each, row in zip(texts, mmlu_pro, strict=True)], trees=True)
    assert accuracy(real[TREES]).low > 0.18
    control = [item(options=each, key=draws.randrange(10)) for each in texts]
    assert "no leak found" in shortcut_lines(control, full=True)[0]


@needs_shared
def test_the_choice_hides_real_keys_better_than_a_random_one(mmlu_pro):
    draws, chosen, drawn = random.Random(0), [], []
    for row in mmlu_pro:
        wrong = [text.strip() for text in row["options"]]
        key = wrong.pop(row["answer_index"])
        picked = choose(item(question=row["question"], options=[key]), wrong, 4)
        for found, three in ((chosen, picked), (drawn, draws.sample(wrong, 3))):
            texts = draws.sample([key, *three], 4)
            found.append(Choices(texts, texts.index(key)))
    assert guess(chosen, trees=True)[TREES].mean() < guess(drawn, trees=True)[TREES].mean() - 0.05


@pytest.mark.parametrize(
    ("guesser", "options"),
    [
        ("length", lambda n: [f"{n} wwwww", f"{n} x", f"{n} yy", f"{n} zzz"]),
        ("numeric rank", lambda n: [f"{n}3", f"{n}1", f"{n}5", f"{n}7"]),
        ("number format", lambda n: [f"{n}.25", f"{n}.10", f"{n}.30", f"{n}.40"]),
        ("word overlap", lambda n: [f"a{n} b c", f"a{n} b x", f"a{n} y c", f"z{n} b c"]),
    ],
)
def test_each_guesser_learns_its_leak(guesser, options):
    items = [Choices(options(n)[-(n % 4) :] + options(n)[: -(n % 4)], n % 4) for n in range(1, 101)]
    assert guess(items, trees=False)[guesser].mean() == 1


def test_repeated_items_do_not_teach_their_own_keys():
    draws = random.Random(0)
    items = [Choices(phrases(draws, 4), draws.randrange(4)) for _ in range(60)] * 10
    assert guess(items, trees=True)[TREES].mean() < 0.45


def test_chance_is_stated_for_mixed_sizes_and_quick_figures_need_no_trees():
    items = [item(options=phrases(random.Random(n), size)) for n in range(20) for size in (4, 10)]
    assert "give keys away. Without the question the best guesser scores 100.0%, where chance is 17.5%" in "".join(
        shortcut_lines(items)
    )
    assert "not measured" in shortcut_lines(items[:5])[0]
    imports = "import sys, benchrefresh.distractors.shortcuts.gate; print('sklearn' in sys.modules)"
    assert succeed(sys.executable, "-c", imports) == "False\n"


def test_the_interval_is_wilsons():
    assert accuracy(np.array([1.0] * 8 + [0.0] * 2)) == pytest.approx((0.8, 0.4902, 0.9433), abs=1e-4)


def risen(items):
    return rise(items, blind_scores(list(map(choices, items))), blind_scores)


def test_an_expansion_in_the_sources_style_is_no_rise():
    figures = risen(expanded(200, (5, 40)))
    assert (has_risen(figures), figures["before"]["chance"], figures["after"]["chance"]) == (False, 0.25, 0.1)


def test_shuffling_a_source_that_always_keys_a_does_not_pay_for_a_new_leak():
    assert has_risen(risen(expanded(400, (50, 60))))


def test_a_leak_is_found_where_every_item_has_the_same_options():
    draws = random.Random(0)
    orders = [draws.sample(["yes", "nay", "meh"], 3) for _ in range(300)]
    items = [
        item(question=f"{n}?", options=each, key=each.index("yes" if n % 10 else "nay"))
        for n, each in enumerate(orders)
    ]
    assert "the best guesser scores 90.0%" in shortcut_lines(items)[0]


def test_thinning_levels_a_shortcut_without_reversing_it_and_spares_a_set_that_has_none():
    draw, count = np.random.default_rng(0), 5000
    scores, everything = draw.normal(size=(count, 5)), np.ones(count, bool)
    keys = (scores + draw.gumbel(size=scores.shape)).argmax(1)
    options = Options(np.full(count, 5), keys, scores.ravel(), np.zeros(scores.size), np.arange(scores.size))
    keep = keep_chances(options, everything)
    assert options.hits(options.scores).mean() > 0.4
    assert 0.19 < np.average(options.hits(options.scores), weights=keep) < 0.24
    assert np.average(options.hits(-options.scores), weights=keep) < 0.21
    assert keep.mean() > 0.3
    assert (keep_chances(options._replace(keys=draw.integers(0, 5, count)), everything) == 1).all()


def test_thinning_levels_a_stock_option_that_is_the_key_too_often():
    draw, count = np.random.default_rng(0), 1000
    texts, keyed = (
        np.array([draw.permutation(4) for _ in range(count)]),
        draw.choice(4, count, p=[0.55, 0.15, 0.15, 0.15]),
    )
    blank = np.zeros(texts.size)
    options = Options(np.full(count, 4), (texts == keyed[:, None]).argmax(1), blank, blank, texts.ravel())
    assert np.average(keyed == 0, weights=keep_chances(options, np.ones(count, bool))) < 0.28


def test_the_gate_stops_a_release_until_it_is_overridden(project, server):
    draws = random.Random(0)
    rows = [{"id": f"q{n}", "question": f"{n}?", "choices": phrases(draws, 2), "answer": "A"} for n in range(120)]
    project.set_source(rows)
    project.panel |= {"members": [server.model("openai/any")], "max_correct": 0, "sees": "original"}
    server.script = wrong = lambda call: "Answer: B" if call.role == "voter" else None
    project.run()
    good = snapshot(project.release)
    project.params["expand"] = server.model("openai/writer", attempts=1)
    server.script = lambda call: distractors("z" * n for n in range(50, 58)) if call.role == "writer" else wrong(call)
    with pytest.raises(BenchrefreshError, match=r"(?s)shortcut gate stopped.*`shortcuts: warn`"):
        project.run()
    assert snapshot(project.release) == good

    project.params["expand"]["shortcuts"] = "warn"
    summary = project.run()
    assert summary.model_calls == 0
    assert any("no useful core" in warning for warning in summary.warnings)
    assert checked(project, "shortcut_gate")["outcome"] == "overridden"


def checked(project, name):
    checks = json.loads((project.release / "manifest.json").read_text())["validated"]
    return next(check[name] for check in checks if isinstance(check, dict) and name in check)


def test_the_probe_sees_no_question_and_silence_is_no_miss(full_project, server):
    probes = []

    def script(call):
        if "without its question" not in json.dumps(call.body):
            return None
        probes.append(call.prompt)
        letter = next(letter for letter, text in call.data["options"].items() if "right" in text)
        return Said("", "refused") if "right 0" in call.prompt else json.dumps({"guess": letter})

    server.script = script
    full_project.params["verify"]["probe"] = 100
    warnings = full_project.run().warnings
    assert len(probes) == 12
    assert "Question" not in "".join(probes)
    after = checked(full_project, "choices_only_probe")["after"]
    assert (after["asked"], after["answered"], after["accuracy"]["value"], after["chance"]) == (6, 5, 1, 0.1)
    assert any("without the questions" in warning for warning in warnings)
