"""Renders report.html, from the contents alone."""

import base64
import hashlib
from collections.abc import Mapping
from importlib.resources import files
from typing import NamedTuple

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from benchrefresh.common.items import LETTERS
from benchrefresh.panel.analysis.scores import sweep
from benchrefresh.release.card import page_values
from benchrefresh.release.contents import CHANGELOG, NEWS, REPORT, ReleaseContents
from benchrefresh.release.figures import Figures
from benchrefresh.release.folder import Stored
from benchrefresh.release.rendering import Table, render
from benchrefresh.release.report.formulas import TYPESET_TAG
from benchrefresh.release.report.item_data import MOST_ITEMS, item_data, reviewed_errata
from benchrefresh.release.report.pictures import picture_packs
from benchrefresh.release.tables import option_counts
from benchrefresh.release.totals import tally

ERRATA_SHOWN = 200
ITEM_DATA_TAG = b'<script type="application/json" id="item-data">'


class Progress(NamedTuple):
    verified: int  # accepted or corrected by people
    flagged: int
    unreviewed: int


class Pull(NamedTuple):
    kind: str
    options: int  # that the panel was shown
    members: float  # the mean number that chose one
    unpicked: float  # the share that nobody chose


def review_progress(statuses: pa.ChunkedArray) -> Progress:
    states = tally(statuses)
    return Progress(len(statuses) - states["pending"] - states["unreviewed"], states["pending"], states["unreviewed"])


def pulls(contents: ReleaseContents) -> list[Pull]:
    """On the hard subset, since easy items draw almost nobody from the key and may not have been expanded."""
    hard = contents.hard
    sizes = option_counts(hard)
    pull = pc.list_flatten(hard["option_pull"]).fill_null(-1).to_numpy()
    is_key = np.zeros(len(pull), bool)
    is_key[np.cumsum(sizes) - sizes + hard["answer_index"].to_numpy()] = True
    generated, harvested = (
        pc.equal(pc.list_flatten(hard["option_origins"]), each).to_numpy() for each in ("generated", "harvested")
    )
    replacing = pc.list_flatten(hard["option_replaces"]).is_valid().to_numpy()
    kinds = {
        "Keys": is_key,
        "The source’s wrong options": ~is_key & ~generated & ~harvested,
        "Harvested options": ~is_key & harvested,
        "Generated options": ~is_key & generated & ~replacing,
        "Generated as replacements": ~is_key & generated & replacing,
    }
    shown = {kind: pull[part & (pull >= 0)] for kind, part in kinds.items()}
    return [Pull(kind, len(of), float(of.mean()), float((of == 0).mean())) for kind, of in shown.items() if len(of)]


class KeyShare(NamedTuple):
    letter: str
    share: float
    expected: float  # if every item's key were placed at random


def key_shares(contents: ReleaseContents) -> list[KeyShare]:
    sizes, keys = option_counts(contents.full), contents.matrix.keys
    return [
        KeyShare(LETTERS[place], float((keys == place).mean()), float(((sizes > place) / sizes).mean()))
        for place in range(sizes.max())
    ]


def report_files(figures: Figures, tables: Mapping[str, Table]) -> dict[str, Stored]:
    """The page, and the pictures that do not fit in it."""
    contents = figures.contents
    assets = files("benchrefresh.release") / "templates" / "report"
    script = (assets / "browser.js").read_text("utf-8")
    news = orjson.loads(contents.extras[NEWS]) if NEWS in contents.extras else None
    errata, pictures = reviewed_errata(contents, news), picture_packs(contents)
    page = render(
        "report.html",
        **page_values(figures, tables),
        news=news,
        has_changelog=CHANGELOG in contents.extras,
        limits=contents.rule.recorded(),
        style=(assets / "style.css").read_text("utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        sweep=sweep(contents.matrix),
        key_shares=key_shares(contents),
        progress={
            name: review_progress(contents.full["review_status"].filter(part)) for name, part in figures.parts.items()
        },
        pulls=pulls(contents),
        errata=errata,
        errata_shown=ERRATA_SHOWN,
        most_items=MOST_ITEMS,
    )
    # The items go in as bytes: as one Python string, they would take four times the memory.
    head, _, tail = page.partition(ITEM_DATA_TAG)
    items, formulas = item_data(contents, errata, news, pictures.data)
    return {REPORT: b"".join([head, TYPESET_TAG, formulas, b"</script>", ITEM_DATA_TAG, items, tail]), **pictures.files}
