"""The item browser's data: a list for each column, as JSON that is safe inside a script element."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from os.path import commonprefix
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from benchrefresh.common.findings import FindingKind, plain_name
from benchrefresh.common.hashing import build
from benchrefresh.common.wording import excerpt
from benchrefresh.panel.analysis.matrix import UNLISTED, places
from benchrefresh.release.contents import REPORT, ReleaseContents
from benchrefresh.release.core import EXCLUSIONS
from benchrefresh.release.figures import FAULTS
from benchrefresh.release.folder import stored_bytes
from benchrefresh.release.report.formulas import ATTRIBUTES, typeset
from benchrefresh.release.tables import among, beside, count_per_row, option_counts, rows_of

# Browsers cannot hold much more in one page.
MOST_ITEMS = 200_000
COLUMNS = (
    "source_id", "question", "options", "answer_index", "category", "hard", "core", "core_exclusion", "review_status",
    "filtered", "option_pull",
)  # fmt: skip
NO_ANSWER = {"u": "unparsed", "t": "truncated", "r": "refused", "e": "error", "m": "missing", "a": "answered"}
MAY_HOLD_MARKUP = r"[$\\`\n]"
CHANGES = {
    "change_key": "Key changed",
    "drop_option": "Option dropped",
    "edit_option": "Option reworded",
    "edit_question": "Question reworded",
    "drop_item": "Item dropped",
}
CONTEXT = 12  # words kept on each side of a change


def reviewed_errata(contents: ReleaseContents, news: Mapping[str, Any] | None) -> list[dict[str, Any]]:
    """The new ones first. Options that were replaced for want of votes are too many, and each item shows its own."""
    rows = contents.errata.filter(pc.not_equal(contents.errata["change"], "replace_option")).to_pylist()
    new = set(map(tuple, news["errata"])) if news else set()
    notes = dict(rows_of(contents.source, "source_id", "decision_notes")) if rows else {}
    errata = [
        row
        | _abridged(row)
        | {
            "name": CHANGES.get(row["change"], row["change"]),
            "fault": FAULTS.get(row["fault"]),
            "notes": notes.get(row["source_id"]) or [],
            "is_new": (row["source_id"], row["change"], row["after"]) in new,
        }
        for row in rows
    ]
    return sorted(errata, key=lambda each: not each["is_new"])


def _abridged(erratum: dict[str, Any]) -> dict[str, str]:
    """One changed word is hard to find in a long question. Formulas and code are not cut."""
    texts = {side: erratum[side] or "" for side in ("before", "after")}
    if erratum["change"] != "edit_question" or any(set(text) & set("\\^`") for text in texts.values()):
        return {}
    words = {side: text.split(" ") for side, text in texts.items()}
    same_start = len(commonprefix(list(words.values())))  # noqa: RUF071
    same_end = len(commonprefix([each[same_start:][::-1] for each in words.values()]))  # noqa: RUF071
    start, end = max(same_start - CONTEXT, 0), max(same_end - CONTEXT, 0)
    return {
        side: "… " * bool(start) + " ".join(each[start : len(each) - end]) + " …" * bool(end)
        for side, each in words.items()
    }


def item_data(
    contents: ReleaseContents, errata: Sequence[Mapping[str, Any]], news: Mapping[str, Any] | None, pictures: object
) -> tuple[bytes, bytes]:
    """The items, and their formulas."""
    full, matrix = contents.full.slice(0, MOST_ITEMS), contents.matrix
    audit = beside(contents.audit.select(["source_id", "score", "reason"]), full)
    doubts = pc.if_else(pc.equal(full["review_status"], "pending"), audit["reason"], None)
    limits = pa.array(contents.rule.explain(matrix)[:MOST_ITEMS], pa.string()).dictionary_encode()
    # One list in memory at a time.
    items = (
        {name: orjson.Fragment(orjson.dumps(full[name].to_pylist())) for name in COLUMNS}
        | {
            "question_id": full["question_id"].cast(pa.string()).to_pylist(),  # JavaScript would round a long number
            "votes": _vote_codes(contents)[:MOST_ITEMS],
            "right": matrix.correct[:MOST_ITEMS].tolist(),
            "absent": matrix.absent[:MOST_ITEMS].tolist(),
            "limits": limits.dictionary.to_pylist(),
            "limit": limits.indices.to_pylist(),
            "suspicion": pc.round(audit["score"].fill_null(0), 4).to_pylist(),
            "doubt": doubts.to_pylist(),
            "mistakes": _by_row(full, "option_mistakes"),
            "replaces": _by_row(full, "option_replaces"),
            "open_answers": _open_answers(contents),
            **_option_kinds(full),
        }
    )
    aside = _set_aside(contents)
    texts = [*_texts(full), *_texts(aside), pc.list_flatten(full["option_replaces"]), doubts]
    texts += [pa.array([each[part] for each in errata], pa.string()) for part in ("before", "after")]
    data = {
        "items": items,
        "aside": aside.to_pylist(),
        "members": matrix.members,
        "noAnswer": NO_ANSWER,
        "exclusions": EXCLUSIONS,
        "news": news and {"since": news["since"], "items": news["items"]},
        "pictures": pictures,
        "findings": _by_id(_findings(contents.findings)),
        "errata": _by_id((each["source_id"], each) for each in errata),
    }
    marked = (column.filter(pc.match_substring_regex(column, MAY_HOLD_MARKUP)).to_pylist() for column in texts)
    last_report = contents.files_read.get(REPORT, b"") if contents.manifest.build == build() else b""
    earlier, new = stored_bytes(last_report), set(doubts.to_pylist())
    formulas = typeset((text for column in marked for text in column), earlier, new)
    return _in_a_script(data | {"attributes": sorted(ATTRIBUTES)}), _in_a_script(formulas)


def _in_a_script(data: object) -> bytes:
    return orjson.dumps(data).replace(b"<", rb"\u003c")


def _texts(items: pa.Table) -> list[pa.ChunkedArray]:
    return [items["question"], pc.list_flatten(items["options"])]


def _set_aside(contents: ReleaseContents) -> pa.Table:
    """The records that were not released, with their text where the release has it. Private ones are not listed."""
    ledger = contents.ledger.filter(pc.invert(among(contents.ledger["fate"], ["released", "held_out"])))
    other_splits_last = pc.sort_indices(pc.equal(ledger["fate"], "other_split"))  # they can be huge
    ledger = ledger.take(other_splits_last[:MOST_ITEMS])
    source = beside(contents.source, ledger)
    return pa.table(
        {name: ledger[name] for name in ("source_id", "fate", "reason", "twin")}
        | {"question_id": ledger["question_id"].cast(pa.string())}
        | {name: source[name] for name in ("question", "options", "answer_index", "category")}
    )


def _vote_codes(contents: ReleaseContents) -> list[str]:
    """For each item, a character for each member: the letter that it chose, or a key of NO_ANSWER."""
    matrix, silent = contents.matrix, contents.votes.filter(contents.votes["answer"].is_null())
    has_letter = (matrix.choices >= 0) & (matrix.choices < UNLISTED)
    codes = np.where(has_letter, matrix.choices + ord("A"), ord("m")).astype(np.uint8)
    rows = places(silent["source_id"], contents.full["source_id"])
    columns = places(silent["member"], pa.array(matrix.members))
    statuses = places(silent["status"], pa.array(list(NO_ANSWER.values())))
    codes[rows, columns] = np.frombuffer("".join(NO_ANSWER).encode(), np.uint8)[statuses]
    return [row.decode() for row in np.ascontiguousarray(codes).view(f"S{len(matrix.members)}").ravel().tolist()]


def _open_answers(contents: ReleaseContents) -> dict[str, dict[str, str]]:
    """The wrong ones, by row and then by the member's place."""
    matrix, found = contents.matrix, defaultdict[str, dict[str, str]](dict)
    for row, member in zip(*(each.tolist() for each in np.nonzero(matrix.choices >= UNLISTED)), strict=True):
        if text := matrix.open_answers.get((row, int(matrix.choices[row, member]))):
            found[str(row)][str(member)] = excerpt(text)
    return found


def _option_kinds(full: pa.Table) -> dict[str, Any]:
    """Options come in a few combinations of origin, writer and verdict, so each is given as a place in that list."""
    fields = ("origin", "verdict", "writer")
    parts = (pc.list_flatten(full[f"option_{field}s"]).fill_null("") for field in fields)
    encoded = pc.binary_join_element_wise(*parts, "\n").combine_chunks().dictionary_encode()
    ends = np.cumsum(option_counts(full)).tolist()
    kinds = encoded.indices.to_numpy().tolist()
    return {
        "option_kinds": [
            dict(zip(fields, kind.split("\n", 2), strict=True)) for kind in encoded.dictionary.to_pylist()
        ],
        "option_kind": [kinds[start:end] for start, end in zip([0, *ends], ends, strict=False)],
    }


def _by_row(full: pa.Table, name: str) -> dict[str, list[str | None]]:
    """Only the rows in which some option has such a text."""
    (rows,) = count_per_row(full[name]).nonzero()
    return dict(zip(map(str, rows.tolist()), full[name].take(rows).to_pylist(), strict=True))


def _findings(findings: pa.Table) -> Iterator[tuple[str, tuple[str, str, str]]]:
    """Refused candidates are too many, and say nothing of the released item. A replacement shows at its option."""
    unlisted = among(findings["kind"], [FindingKind.REJECTED_OPTION, FindingKind.REPLACED_OPTION])
    for source_id, kind, detail in rows_of(findings.filter(pc.invert(unlisted)), "source_id", "kind", "detail"):
        yield source_id, (kind, plain_name(kind), detail)


def _by_id(pairs: Iterable[tuple[str, object]]) -> list[tuple[str, list[object]]]:
    grouped = defaultdict(list)
    for source_id, value in pairs:
        grouped[source_id].append(value)
    return list(grouped.items())
