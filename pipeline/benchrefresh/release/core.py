"""Chooses the core subset: the hard items that are fit to report on as they stand."""

from functools import cache
from math import comb

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchrefresh.common.findings import FindingKind
from benchrefresh.distractors.shortcuts.thinning import FEWEST_TO_THIN, Options, keep_chances
from benchrefresh.panel.analysis.matrix import Flags, Floats, Integers
from benchrefresh.release.tables import (
    ReleaseTables,
    among,
    beside,
    flags,
    option_counts,
    rows_of,
    source_option_counts,
    with_column,
)

EXCLUSIONS = {
    "suspect": "Under suspicion until people confirm it",
    "answerable_without_picture": "Answerable without its picture",
    "guessable": "Thinned out against guessing",
    "near_duplicate": "Nearly repeats an item of core",
}
BEYOND_LUCK = 0.05  # also the luck of an open answer
MOST_FALSE_ALARMS = 0.5  # among the items that are taken to be solved without their pictures


def choose_core(tables: ReleaseTables) -> tuple[pa.Table, list[str]]:
    """The items with `core` and `core_exclusion`, and the suspects that would be in core once confirmed."""
    full = tables.full
    published = beside(tables.audit.select(["source_id", "published_core"]), full)["published_core"]
    hard, stays = tables.is_hard, flags(published)
    suspect = flags(pc.equal(full["review_status"], "pending")) & ~stays
    answerable = _answerable(tables)
    pool = hard & ~suspect & ~answerable
    guessable = _guessable(tables, pool if pool.sum() >= FEWEST_TO_THIN else hard)
    guessable = np.where(np.array(published.is_valid()), ~stays, guessable)
    repeats = _repeats(full, tables.findings, pool & ~guessable, stays)
    reasons = np.select([suspect, answerable, guessable, repeats], list(EXCLUSIONS), "")
    full = with_column(full, "core", pa.array(hard & (reasons == "")))
    full = with_column(full, "core_exclusion", pa.array(reasons, pa.string(), mask=~hard | (reasons == "")))
    return (full, full["source_id"].filter(hard & suspect & ~(answerable | guessable | repeats)).to_pylist())


def blind_options(tables: ReleaseTables) -> Options:
    """An earlier release has no scores."""
    full, audit = tables.full, beside(tables.audit.select(["source_id", "blind_scores"]), tables.full)
    texts, scores = pc.list_flatten(full["options"]).combine_chunks(), pc.list_flatten(audit["blind_scores"]).to_numpy()
    lengths, numbers = pc.utf8_length(texts).to_numpy().astype(float), texts.dictionary_encode().indices.to_numpy()
    scores = scores if len(scores) else 0 * lengths
    return Options(option_counts(full), full["answer_index"].to_numpy(), scores, lengths, numbers)


def published_core(tables: ReleaseTables, *published: pa.Table) -> pa.Array:
    """For each row of the audit: whether `published` had the item in core, or thinned it out.

    Null if its votes or its review have changed since.
    """

    def state(items: pa.Table) -> pa.ChunkedArray:
        pulls = items["option_pull"].cast(pa.list_(pa.string())).combine_chunks()
        pulls = pa.ListArray.from_arrays(pulls.offsets, pulls.values.fill_null(""))
        parts = (pc.binary_join(pulls, " "), items["content_hash"], items["answer_index"].cast(pa.string()))
        return pc.binary_join_element_wise(*parts, " ")

    full = tables.full
    names = ["question_id", "option_pull", "content_hash", "answer_index", "review_status", "core", "core_exclusion"]
    before = beside(pa.concat_tables(each.select(names) for each in published), full, "question_id")
    was_settled = np.array(among(before["review_status"], ["accepted", "corrected"]))
    reopened = was_settled & flags(pc.equal(full["review_status"], "pending"))
    was_core, was_thinned = flags(before["core"]), flags(pc.equal(before["core_exclusion"], "guessable"))
    stands = flags(pc.equal(state(before), state(full))) & ~reopened & (was_core | was_thinned)
    return pa.array(was_core, mask=~stands).take(pc.index_in(tables.audit["source_id"], value_set=full["source_id"]))


def _guessable(tables: ReleaseTables, pool: Flags) -> Flags:
    if pool.sum() < FEWEST_TO_THIN:
        return np.zeros(len(pool), bool)
    return _lots(tables.full["question_id"].to_numpy()) >= keep_chances(blind_options(tables), pool)


def _lots(question_ids: Integers) -> Floats:
    """A fixed random number from 0 to 1 for each item, by SplitMix64."""
    mixed = (question_ids.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    lots: Floats = (mixed >> np.uint64(11)) / 2**53
    return lots


def _repeats(full: pa.Table, findings: pa.Table, fit: Flags, published: Flags) -> Flags:
    """In each group of near duplicates that has a fit item: all but the first of those, or but the published ones."""
    near = findings.filter(among(findings["kind"], [FindingKind.NEAR_DUPLICATE]))
    groups: dict[str, set[str]] = {}
    for pair in rows_of(near.filter(near["twin"].is_valid()), "source_id", "twin"):
        smaller, larger = sorted((groups.setdefault(name, {name}) for name in pair), key=len)
        larger |= smaller
        groups |= dict.fromkeys(smaller, larger)
    rows = {name: row for row, name in enumerate(full["source_id"].to_pylist())}
    repeats = np.zeros(full.num_rows, bool)
    for group in {id(each): each for each in groups.values()}.values():
        members = sorted(rows[name] for name in group if name in rows)
        kept = [row for row in members if fit[row] and published[row]] or [row for row in members if fit[row]][:1]
        repeats[members], repeats[kept] = bool(kept), False
    return repeats


def _answerable(tables: ReleaseTables) -> Flags:
    """Most of the text-only models are right, and luck is unlikely to be why.

    One model's right answer is never beyond luck by itself. It counts where, by Benjamini and Hochberg's rule, the
    models solve so many items that most such answers cannot be luck.
    """
    full, lock = tables.full, tables.lock
    if not lock.without_pictures:
        return np.zeros(full.num_rows, bool)
    matrix = tables.observed_matrix("without_pictures")
    saw_source = any(member.sees == "original" for member in lock.without_pictures)
    shown = np.maximum(source_option_counts(full) if saw_source else option_counts(full), 2)
    luck, asked = np.where(matrix.is_open.any(1), BEYOND_LUCK, 1 / shown), matrix.cast.sum(1)
    by_luck = np.array(list(map(_tail, asked.tolist(), matrix.correct.tolist(), luck.tolist())))
    ranked = np.sort(by_luck[asked > 0])
    passing = ranked[ranked <= MOST_FALSE_ALARMS * np.arange(1, len(ranked) + 1) / max(len(ranked), 1)]
    answerable: Flags = (2 * matrix.correct > asked) & (by_luck <= passing.max(initial=BEYOND_LUCK))
    return answerable


@cache
def _tail(asked: int, right: int, luck: float) -> float:
    return sum(comb(asked, count) * luck**count * (1 - luck) ** (asked - count) for count in range(right, asked + 1))
