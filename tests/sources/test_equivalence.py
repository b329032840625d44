"""Equal values never become distractors, and near misses do. The planted options are model-written."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchrefresh.common.settings.params import ExpandSettings
from benchrefresh.distractors.expansion import Expander, expand
from benchrefresh.models.client import Client
from benchrefresh.sources.options.equivalence import passes_for, same_answer
from helpers import item
from standin import distractors

EQUAL = [
    ("720 degrees", "720°"),
    ("720 degrees", "720"),
    ("three", "3"),
    ("two-thirds", "2/3"),
    ("twenty-five percent", "0.25"),
    ("$1.2 million", "1,200,000 dollars"),
    ("$0.50", "50 cents"),
    ("-$5", "$-5.00"),
    (r"\$5", "$5"),
    ("x = 0.5", "x = 1/2"),
    ("about 50%", "0.5"),
    ("1/3", "0.33"),
    ("2/3", "0.66"),
    ("2/3", "67%"),
    ("1 mile", "1.61 km"),
    ("3,5", "3.5"),
    ("10 000", "10,000"),
    ("1:2", "2:4"),
    ("1 in 4", "25%"),
    ("10^3", "1000"),
    ("2^10", "1024"),
    ("√2", "1.414"),
    (r"$\frac{\sqrt{2}}{2}$", "1/sqrt(2)"),
    (r"2\pi", "6.28"),
    ("2π", r"$2\pi$"),
    ("π/2", r"\frac{\pi}{2}"),
    ("2(x+1)", "2x+2"),
    ("x^2 - 1", "(x-1)(x+1)"),
    ("x/2", "0.5x"),
    ("(1/2, 3)", "(0.5, 3.0)"),
    ("0.5 m and 2 s", "1/2 m and 2.0 s"),
    (r"$25^{\circ} \mathrm{C}$", "77 degrees Fahrenheit"),
    (r"0.46$\mathrm{~J}$", "460 mJ"),
    (r"$5 \mu \mathrm{m}$", "5000 nm"),
    ("118 J mol-1 K-1", "0.118 kJ/(mol K)"),
    ("9.8 m/s²", "9.8 meters per second squared"),
    ("0 K", "-273.15 °C"),
    ("90 minutes", "1.5 hours"),
    (r"2\frac{1}{2}", "2.5"),
    ("Paris", "Paris (France)"),
    ("Rome", "ROME"),
    ("well-being", "Well being"),
]
DIFFERENT = [
    ("2", "2.4"),
    ("1200", "1201"),
    ("0.5", "0.51"),
    ("5", "5%"),
    ("$5", "€5"),
    ("10-20", "20-30"),
    ("1-2-3", "1-3-2"),
    ("5/1/2020", "10/2/2020"),
    ("2:10", "3:15"),
    ("x = 2", "y = 2"),
    ("x - y", "y - x"),
    ("x^2", "2x"),
    ("AB", "BA"),
    ("10 mm", "10 m^2"),
    ("5 Mbps", "5 mbps"),
    (r"\Delta x", r"\delta x"),
    ("(1, 2)", "(2, 1)"),
    ("[0, 1]", "(0, 1)"),
    ("Iron (II)", "Iron (III)"),
    ("sqrt(x^2)", "x"),
    ("100000000000000001", "100000000000000002"),
    ("3 ATP", "3 ADP"),
    ("5 billion", "5 million"),
    ("0110", "110 110"),
    ("H2O", "H2O2"),
    ("n!", "n"),
    ("2", "2x"),
    ("2", "2 and 3"),
    ("2", "2 or more"),
]


def planted():
    """Keys, each with an option of equal value and one that misses by a sign, a digit or a letter's case."""
    draws = random.Random(0)
    for n in draws.sample([n for n in range(101, 999) if 0 < n % 10 < 9], 20):
        yield f"{n}/1000", f"{n / 10}%", f"{(n + 1) / 10}%"
        yield f"{n / 1000}", rf"$\frac{{{2 * n}}}{{2000}}$", f"-{n / 1000}"
        yield f"{n / 100} km", f"{n * 10:,} m", f"{(n + 1) / 100} km"
        yield f"{n} mW", f"{n / 1000} W", f"{n} MW"
        yield f"{n}000", rf"${n / 100} \times 10^{{5}}$", f"{n}001"
        yield f"{n / 100}e-3", f"{n / 100} × 10⁻³", f"{n / 100} × 10³"
        yield f"−{n}", f"-{n}.0", f"{n}"
        yield f"{n / 100}27", f"{n / 100}", f"{n / 100}28"
        yield f"${n},000", f"{n} thousand dollars", f"${n + 1},000"
        yield f"{n} °C", f"{n + 273}.15 K", f"-{n} °C"
        yield f"{n}(x + 1)", f"{n}x + {n}", f"{n}x - {n}"
        yield f"Linear in m, slope {n}", f"linear in m, slope {n}.0", f"Linear in M, slope {n}"


def test_no_planted_equal_is_released_and_no_near_miss_refused(server, tmp_path):
    cases = list(planted())
    server.script = lambda call: distractors(cases[int(call.data["question"])][1:])
    items = [item(str(n), str(n), [key, "something else"]) for n, (key, _, _) in enumerate(cases)]
    settings = ExpandSettings(**server.model("openai/writer", attempts=1))
    expanded = expand(items, Expander(settings, Client(tmp_path / "replies.sqlite", tmp_path), seed=0)).items
    assert len(cases) == 240
    added = [[option.text for option in each.options if option.origin == "generated"] for each in expanded]
    assert added == [[near_miss] for _, _, near_miss in cases]


@pytest.mark.parametrize(("first", "second"), EQUAL)
def test_what_would_pass_for_the_key(first, second):
    assert passes_for(first, second)
    assert passes_for(second, first)


@pytest.mark.parametrize(("first", "second"), DIFFERENT)
def test_what_would_not(first, second):
    assert not passes_for(first, second)
    assert not passes_for(second, first)


def test_model_text_is_never_run(tmp_path):
    marker = tmp_path / "ran"
    for text in (f"open({str(marker)!r}, 'w')", f"1 __import__('os').mkdir({str(marker)!r})", "9^9^9^9", "(" * 110):
        assert not passes_for(text, "1 m")
    assert not marker.exists()


PIECES = [*"0129.,/-+^(){}$%xe m°π√²½٣_", r"\frac", r"\sqrt", "10^", "km", "e99", "one", "sin", " of ", "dB"]


@given(*[st.lists(st.sampled_from(PIECES), max_size=8).map("".join)] * 2)
def test_any_text_can_be_compared(first, second):
    assert passes_for(first, first)
    assert passes_for(first, second) == passes_for(second, first)
    assert passes_for(first, second) or not same_answer(first, second)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("1/2", "0.5"),
        ("1/2", "50%"),
        (r"$\frac{1}{2}$", "½"),
        ("1 1/2", "1½"),
        ("1 km", "1000 m"),
        ("1,000", "1e3"),
        ("2 × 10³ J", "2 kJ"),
        ("36 km/h", "10 m/s"),
        ("100 °C", "373.15 K"),
        ("−3", "-3.0"),
        ("The Sun", "sun."),
    ],
)
def test_the_same_answer_in_another_form(first, second):
    assert same_answer(first, second)
    assert passes_for(first, second)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("linear in m", "linear in M"),
        ("-1", "1"),
        ("Co", "CO"),
        ("1 m", "1 km"),
        ("1 mW", "1 MW"),
        ("10²", "102"),
        ("0.333", "0.334"),
        ("Aabb", "aabb"),
        ("2 cats", "2 dogs"),
        ("1/0", "2/0"),
        ("9 m^9^9^9", "9 m"),
    ],
)
def test_different_answers(first, second):
    assert not same_answer(first, second)
    assert not passes_for(first, second)
