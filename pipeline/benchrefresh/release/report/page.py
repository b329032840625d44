"""Renders report.html, from the contents alone."""

import base64
import hashlib
from importlib.resources import files
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchrefresh.common.findings import plain_name
from benchrefresh.common.items import LETTERS
from benchrefresh.distractors.shortcuts.estimates import FEWEST_ITEMS, Estimate, accuracy
from benchrefresh.panel.analysis.matrix import Floats
from benchrefresh.panel.analysis.sweep import sweep
from benchrefresh.release.card import page_values
from benchrefresh.release.contents import ReleaseContents
from benchrefresh.release.figures import option_counts
from benchrefresh.release.paper_tables import paper_tables
from benchrefresh.release.rendering import render
from benchrefresh.release.report.item_data import MOST_ITEMS, item_data, reviewed_errata
from benchrefresh.release.totals import tally


class Progress(NamedTuple):
    verified: int  # accepted or corrected by people
    flagged: int
    unreviewed: int


class Pull(NamedTuple):
    kind: str
    options: int  # that the panel was shown
    members: float  # the mean number that chose one
    unpicked: float  # the share that nobody chose


def review_progress(items: pa.Table) -> Progress:
    states = tally(items["review_status"])
    return Progress(items.num_rows - states["pending"] - states["unreviewed"], states["pending"], states["unreviewed"])


def pulls(contents: ReleaseContents) -> list[Pull]:
    """On the hard subset, since easy items draw almost nobody from the key and may not have been expanded."""
    hard = contents.hard
    sizes = option_counts(hard)
    pull = pc.list_flatten(hard["option_pull"]).fill_null(-1).to_numpy()
    is_key = np.zeros(len(pull), bool)
    is_key[np.cumsum(sizes) - sizes + hard["answer_index"].to_numpy()] = True
    generated = pc.equal(pc.list_flatten(hard["option_origins"]), "generated").to_numpy()
    replacing = pc.list_flatten(hard["option_replaces"]).is_valid().to_numpy()
    kinds = {
        "Keys": is_key,
        "The source’s wrong options": ~is_key & ~generated,
        "Generated options": ~is_key & generated & ~replacing,
        "Generated as replacements": ~is_key & generated & replacing,
    }
    shown = {kind: pull[part & (pull >= 0)] for kind, part in kinds.items()}
    return [Pull(kind, len(of), float(of.mean()), float((of == 0).mean())) for kind, of in shown.items() if len(of)]


class Habit(NamedTuple):
    name: str
    score: Estimate
    chance: float


class KeyShare(NamedTuple):
    letter: str
    share: float
    expected: float  # if every item's key were placed at random


def habits(contents: ReleaseContents) -> dict[str, list[Habit]]:
    """For `full` and `hard`, if they have items enough."""
    sizes, keys = option_counts(contents.full), contents.matrix.keys
    starts = np.cumsum(sizes) - sizes
    lengths = pc.utf8_length(pc.list_flatten(contents.full["options"])).to_numpy()

    def picking(extreme: np.ufunc) -> Floats:
        tied = lengths == np.repeat(extreme.reduceat(lengths, starts), sizes)
        hits: Floats = tied[starts + keys] / np.add.reduceat(tied.astype(float), starts)
        return hits

    by_length = {"The longest option": picking(np.maximum), "The shortest option": picking(np.minimum)}
    found = {}
    for name, part in (("full", np.ones(len(keys), bool)), ("hard", contents.is_hard)):
        if part.sum() >= FEWEST_ITEMS:
            commonest = int(np.bincount(keys[part]).argmax())
            hits = {**by_length, f"Always {LETTERS[commonest]}": (keys == commonest).astype(float)}
            # Every letter was a candidate for the commonest, so each counts as a try.
            tries, chance = len(by_length) + int(sizes[part].max()), float((1 / sizes[part]).mean())
            found[name] = [Habit(habit, accuracy(each[part], among=tries), chance) for habit, each in hits.items()]
    return found


def key_shares(contents: ReleaseContents) -> list[KeyShare]:
    sizes, keys = option_counts(contents.full), contents.matrix.keys
    return [
        KeyShare(LETTERS[place], float((keys == place).mean()), float(((sizes > place) / sizes).mean()))
        for place in range(sizes.max())
    ]


ERRATA_SHOWN = 200
ITEM_DATA_TAG = b'<script type="application/json" id="item-data">'


def report_page(contents: ReleaseContents) -> bytes:
    assets = files("benchrefresh.release") / "templates" / "report"
    script = (assets / "browser.js").read_text("utf-8")
    page = render(
        "report.html",
        **page_values(contents),
        notes=contents.manifest.warnings,
        limits=contents.rule.recorded(),
        style=(assets / "style.css").read_text("utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        sweep=sweep(contents.matrix),
        habits=habits(contents),
        key_shares=key_shares(contents),
        checks=contents.manifest.checks,
        progress={"hard": review_progress(contents.hard), "full": review_progress(contents.full)},
        pulls=pulls(contents),
        shaped=bool(contents.manifest.shaped_by),
        private=contents.manifest.private,
        plain_name=plain_name,
        errata=reviewed_errata(contents),
        errata_shown=ERRATA_SHOWN,
        tables=paper_tables(contents),
        most_items=MOST_ITEMS,
    )
    # The items go in as bytes: as one Python string, they would take four times the memory.
    head, tag, tail = page.partition(ITEM_DATA_TAG)
    return b"".join([head, tag, item_data(contents), tail])
