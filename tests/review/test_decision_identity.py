"""Decisions stay on their own items, whatever else changes. The stages' own functions run here, with a toy writer."""

import random
from dataclasses import dataclass, field, replace

import pytest

from benchrefresh import InputError
from benchrefresh.common.hashing import digest
from benchrefresh.common.items import LETTERS, Option, option_id
from benchrefresh.review.anchors import Records, decided_wordings
from benchrefresh.review.apply import anchor, apply_decisions, settle
from benchrefresh.review.fixing import FixRequest, KnownItems, fix_lines
from benchrefresh.sources.checks.linting import lint
from benchrefresh.sources.record import Record as ItemRecord
from benchrefresh.sources.record import Wording
from helpers import item

NOUNS = ["acid", "basalt", "cedar", "delta", "ember", "fjord", "garnet", "heron", "iris", "jade", "kelp", "lichen"]


@dataclass
class Record:
    """A source record, and what was decided on it, in plain terms."""

    question: str
    options: list
    key: str
    decided_key: str | None = None
    decided_question: str | None = None
    reworded: dict = field(default_factory=dict)
    removed: set = field(default_factory=set)
    dropped: bool = False
    decided: bool = False
    edited_since: bool = False
    added: bool = False


class World:
    def __init__(self, records):
        self.records, self.decisions = records, []
        self.record, self.source, self.items = ItemRecord(), [], {}
        self.stem, self.writer, self.seed, self.size = "quiz", "first", 0, 6
        self.run()

    def expanded(self, source):
        wanted = range(max(self.size - len(source.options), 0))
        texts = [f"{self.writer} guess {digest([source.question, source.texts, source.key, n])[:4]}" for n in wanted]
        options = [*source.options, *(Option(option_id(text), text, origin="generated") for text in texts)]
        return replace(source, options=tuple(sorted(options, key=lambda each: digest([self.seed, each.id]))))

    def run(self):
        rows = [
            item(f"{self.stem}:{row}", each.question, each.options, each.options.index(each.key))
            for row, each in enumerate(self.records)
        ]
        rows = [replace(row, question_id=int(row.content_hash[:12], 16)) for row in rows]
        decided = decided_wordings(self.decisions)
        corrected = [Wording(each.original, each.question_id) for each in self.items.values() if each.corrected]
        earlier = [*decided, *corrected, *map(Wording, self.source)]
        self.source = self.record.identify(rows, lambda: earlier, decided)
        kept, dropped = apply_decisions(self.source, self.decisions)
        linted = lint(kept, before_expansion=True)
        self.written = [self.expanded(each) for each in linted.items]
        self.decisions = anchor(self.written, self.decisions, Records(self.source))
        self.settled = settle(self.written, self.decisions, Records(self.source))
        self.items = {each.source_id: each for each in (*self.settled.items, *self.settled.held, *linted.held)}
        self.fates = {each.source_id: each for each in (*dropped, *linted.fates, *self.settled.fates)}
        return self

    def fix(self, row, by_hand=False, **request):
        """Options are named by their texts."""
        known = KnownItems(Records(self.source), self.items, self.fates, self.decisions)
        shown = known.shown(f"{self.stem}:{row}")
        letter = dict(zip(shown.texts, LETTERS, strict=False))
        request |= {"key": letter[request["key"]]} if "key" in request else {}
        request["drop_options"] = [letter[text] for text in request.get("drop_options", ())]
        request["options"] = {letter[old]: new for old, new in request.get("options", {}).items()}
        lines = fix_lines(known, shown, FixRequest(**request), "tester", None)
        self.decisions += [line.model_copy(update={"basis": None} if by_hand else {}).decision() for line in lines]
        return self.run()

    def at(self, row):
        return self.items.get(f"{self.stem}:{row}")

    def kinds(self, row):
        return {str(each.kind) for each in self.settled.findings if each.source_id == f"{self.stem}:{row}"}


def random_record(draw, number):
    """Stock questions, stock options and templates, so that records are easily taken for one another."""
    words = draw.sample(NOUNS, 4)
    question, options = draw.choice([
        ("Which of the following is true?", [f"{word} {number} is heavy" for word in words]),
        ("Which of the following is true?", ["acid is sour", "jade is green", "kelp is wet", f"{number} is odd"]),
        (f"Statement {number}: is the {words[0]} older than the {words[1]}?", ["yes", "no", "both", "neither"]),
        (f"What does the {words[0]} of {words[1]} number {number} hold?", [f"{word} {number}" for word in words]),
    ])  # fmt: skip
    return Record(question, options, draw.choice(options))


def random_decision(world, draw, step):
    row = draw.randrange(len(world.records))
    record, shown = world.records[row], world.at(row)
    if record.edited_since or not shown:
        return
    wrong = [text for text in shown.texts if text != shown.key_text]
    option, by_hand = draw.choice(wrong), draw.random() < 0.3
    match draw.choice(["key", "key", "accept", "drop", "question", "reword", "remove"]):
        case "key":
            world.fix(row, by_hand, key=option)
            record.decided_key = option
        case "accept":
            world.fix(row, by_hand, accept=True)
        case "drop":
            world.fix(row, by_hand, drop=True)
            record.dropped = True
        case "question":
            record.decided_question = f"{shown.question} Mended at step {step}."
            world.fix(row, by_hand, question=record.decided_question)
        case "reword":
            world.fix(row, by_hand, options={option: f"mended {step}"})
            if option in record.options or option in record.reworded.values():
                record.reworded[option] = f"mended {step}"
        case "remove" if len(wrong) > 3 and len(record.removed) < 2:
            world.fix(row, by_hand, drop_options=[option])
            record.removed.add(option)
        case _:
            return
    record.decided = True


def random_change(world, draw, step):
    records = world.records
    match draw.choice(["move", "insert", "delete", "rename", "writer", "seed", "size", "edit"]):
        case "move":
            draw.shuffle(records)
        case "insert":
            # A new record that differs from a deleted one in one word is an edit of it, for all that anyone can tell.
            if (record := random_record(draw, 100 + step)).options[0] != "acid is sour":
                records.insert(draw.randrange(len(records)), replace(record, added=True))
        case "delete":
            records.pop(draw.randrange(len(records)))
        case "rename":
            world.stem = f"file{step}"
        case "writer":
            world.writer = draw.choice(["first", "second", "third"])
        case "seed":
            world.seed = step
        case "size":
            world.size = draw.choice([4, 6, 8])
        case "edit":
            record = draw.choice(records)
            place = draw.choice([n for n, text in enumerate(record.options) if text != record.key] + [None])
            if place is None:
                record.question += "?"
            else:
                record.options[place] += "s"
            record.edited_since = record.decided
    world.run()


def check(world):
    written = {each.source_id: each for each in world.written}
    for row, record in enumerate(world.records):
        now = world.at(row)
        if not record.decided:
            assert (now.question, now.options, now.key, now.settled) == (
                *(getattr(written[now.source_id], name) for name in ("question", "options", "key")),
                False,
            )
            # A new record may look like a rewording of a deleted one. It is then flagged, but never changed.
            assert record.added or not world.kinds(row)
            assert (now.question, list(now.original.texts), now.key_text) == (
                record.question,
                record.options,
                record.key,
            )
        elif record.edited_since and "expired_decision" in world.kinds(row):
            continue
        elif record.dropped:
            assert now is None
        else:
            assert now.key_text == (record.decided_key or record.key)
            assert now.question == (record.decided_question or record.question)
            assert not {*record.removed, *record.reworded} & {*now.texts}
            assert {*record.reworded.values()} - {*record.reworded, *record.removed} <= {*now.texts}
            assert now.settled or now.unreviewed or record.edited_since or "expired_decision" in world.kinds(row)
    # What a release carries over already holds the decisions.
    assert settle(world.settled.items, world.decisions, Records(world.source)).items == world.settled.items


def play(seed):
    draw = random.Random(seed)
    world = World([random_record(draw, number) for number in range(12)])
    for step in range(24):
        draw.choice([random_decision, random_change])(world, draw, step)
        check(world)
    return world


@pytest.mark.parametrize("seed", range(25))
def test_no_decision_lands_on_another_item_or_is_lost_in_silence(seed):
    play(seed)


@pytest.fixture
def world():
    question = "Which planet is nearest to the Sun?"
    other = Record("Which gas do plants take in?", ["Argon", "Carbon dioxide", "Neon", "Helium"], "Carbon dioxide")
    return World([Record(question, ["Venus", "Mercury", "Mars", "Earth"], "Venus"), other])


def test_a_new_key_outlives_an_edit_of_another_option_which_alone_needs_a_look(world):
    world.fix(0, key="Mercury")
    world.writer, world.size, world.records[0].options[2] = "second", 4, "Jupiter"
    now = world.run().at(0)
    assert (now.key_text, now.unreviewed, world.kinds(0)) == ("Mercury", (option_id("Jupiter"),), {"new_options"})
    assert world.fix(0, accept=True).at(0).settled


@pytest.mark.parametrize(
    "edit", [{"question": "Which planet is nearest the Sun?"}, {"options": ["Venus", "Mercury.", "Mars", "Earth"]}]
)
def test_a_rejected_key_is_held_back_when_its_correction_lapses(world, edit):
    world.fix(0, key="Mercury")
    world.records = [world.records[1], replace(world.records[0], **edit)]
    world.run()
    assert (world.kinds(0), world.kinds(1)) == (set(), {"expired_decision", "rejected_key"})
    assert world.fates["quiz:1"].fate == "held"
    assert world.fix(1, options={"Mars": "Saturn"}).fates["quiz:1"].fate == "held"
    world.fix(1, key=world.records[1].options[1])
    assert (world.fates, world.kinds(1), world.at(1).settled) == ({}, set(), True)


def test_errata_copied_into_the_source_lapse_nothing(world):
    world.fix(0, key="Mercury", question="Which planet lies nearest to the Sun?", options={"Mars": "Saturn"})
    world.records[0] = Record("Which planet lies nearest to the Sun?", ["Venus", "Mercury", "Saturn", "Earth"], "Venus")
    assert (world.run().at(0).key_text, world.settled.lapsed) == ("Mercury", [])


def test_a_generated_option_that_became_the_key_outlives_its_writer(world):
    chosen = next(each.text for each in world.at(0).options if each.origin == "generated")
    world.fix(0, key=chosen).writer = "second"
    assert (world.run().at(0).key_text, len(world.at(0).options)) == (chosen, 6)


def test_a_decision_after_expansion_leaves_the_writers_input_alone_and_one_before_it_does_not(world):
    before = world.written[0]
    after = world.fix(0, key="Mercury", options={"Mars": "Saturn"}).written[0]
    assert (after.options, after.key) == (before.options, before.key)
    world.size = 4
    world.run().fix(1, options={"Neon": "Xenon"}).size = 6
    assert "Xenon" in world.run().written[1].texts
    assert (len(world.at(1).unreviewed), world.kinds(1)) == (2, set())


def test_a_dropped_item_costs_nothing_until_it_is_brought_back(world):
    before = world.at(0)
    assert [each.source_id for each in world.fix(0, drop=True).written] == ["quiz:1"]
    assert (world.fix(0, key="Mercury").at(0).texts, world.at(0).key_text) == (before.texts, "Mercury")


def test_a_key_that_names_other_options_does_not_follow_them_into_another_order():
    world = World([Record("Which are metals?", ["Iron", "Tin", "Wood", "Both A and B"], "Iron")])
    world.size = 4
    world.run().fix(0, key="Both A and B")
    world.records[0].options[:3] = ["Iron", "Wood", "Tin"]
    assert "expired_decision" in world.run().kinds(0)


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"drop_options": ["Venus"]}, "drop its key"),
        ({"options": {"Mars": "Earth"}}, "the same text"),
        ({"drop": True, "question": "Why?"}, "goes alone"),
        ({"question": " "}, "is empty"),
        ({}, "say what to do"),
    ],
)
def test_a_fix_that_would_stop_later_runs_is_refused(world, request_, message):
    with pytest.raises(InputError, match=message):
        world.fix(0, **request_)
