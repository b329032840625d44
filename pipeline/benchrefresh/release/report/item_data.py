"""The item browser's data: a list for each column, as JSON that is safe inside a script element."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
from latex2mathml.converter import convert_to_element

from benchrefresh.common.findings import FindingKind, plain_name
from benchrefresh.common.markup import pieces
from benchrefresh.panel.analysis.matrix import places
from benchrefresh.release.contents import ReleaseContents
from benchrefresh.release.figures import option_counts

LONGEST_FORMULA = 4000
# Those that only shape a formula. A link, a style or a colour would let an item's text do more than be read.
ATTRIBUTES = {
    "accent", "columnalign", "displaystyle", "fence", "form", "linethickness", "mathvariant", "maxsize", "minsize",
    "movablelimits", "notation", "scriptlevel", "stretchy", "width",
}  # fmt: skip
# A macro can expand without end, and the others hide their argument.
_NOT_TYPESET = re.compile(r"\\(?:[gex]?def|(?:re)?new(?:command|environment)|DeclareMathOperator|href|[hv]?phantom)\b")
_ALIGNED = re.compile(
    r"\\(begin|end)\{(?:align(?:ed)?|eqnarray|gather(?:ed)?|split)\*?\}"
)  # the converter knows arrays
_LONE_BACKSLASH = re.compile(r"\\[\s\d-]")  # what is left of a row's end after one unescaping too many
_UNREAD = re.compile(r"&|.*\\\w.*", re.DOTALL)
_PERCENT = re.compile(r"(?<!\\)%")  # in a question it is never a comment
_CHARACTER = re.compile(r"&#x(?!0D[89A-F])([0-9A-F]{5});")  # as the converter writes a symbol

Node = list[Any]  # a tag, its attributes, and its children, which are texts or nodes


def typeset(texts: Iterable[str]) -> dict[str, Any]:
    """For the page's script: each text that holds a formula or code, in pieces, and each formula's tree."""
    marked, formulas = {}, {}
    for text in dict.fromkeys(texts):
        parts = pieces(text)
        if any(part.kind != "text" for part in parts):
            marked[text] = [part.source if part.kind == "text" else tuple(part) for part in parts]
            for part in parts:
                if part.kind in ("formula", "display") and part.text not in formulas:
                    formulas[part.text] = _formula(part.text)
    return {"marked": list(marked.items()), "formulas": list(formulas.items())}


def _formula(latex: str) -> Node | None:
    """None where it cannot be typeset faithfully. It is then shown as it was written."""
    has_lost_rows = "&" in latex and "\\\\" not in latex and _LONE_BACKSLASH.search(latex)
    if len(latex) > LONGEST_FORMULA or _NOT_TYPESET.search(latex) or has_lost_rows:
        return None
    latex = _ALIGNED.sub(lambda match: rf"\{match[1]}{{array}}" + "{rll}" * (match[1] == "begin"), latex)
    try:
        math = convert_to_element(_PERCENT.sub(r"\\%", latex))
        # The converter passes on what it does not know as if it were a symbol.
        return None if any(_UNREAD.fullmatch(each.text or "") for each in math.iter()) else _node(math)
    except Exception:  # its errors share no base class
        return None


def _node(element: Element) -> Node:
    attributes = {name: value for name, value in element.items() if name in ATTRIBUTES}
    text = _CHARACTER.sub(lambda match: chr(int(match[1], 16)), element.text or "")

    return [element.tag, attributes, *([text] if text else []), *map(_node, element)]


CHANGES = {
    "change_key": "Key changed",
    "drop_option": "Option dropped",
    "edit_option": "Option reworded",
    "edit_question": "Question reworded",
    "drop_item": "Item dropped",
}
CONTEXT = 12  # words kept on each side of a change


def reviewed_errata(contents: ReleaseContents) -> list[dict[str, Any]]:
    """Options that were replaced for want of votes are too many to list, and each item shows its own."""
    rows = contents.errata.filter(pc.not_equal(contents.errata["change"], "replace_option")).to_pylist()
    return [row | _abridged(row) | {"name": CHANGES.get(row["change"], row["change"])} for row in rows]


def _abridged(erratum: dict[str, Any]) -> dict[str, str]:
    """One changed word is hard to find in a long question. Formulas and code are not cut."""
    texts = {side: erratum[side] or "" for side in ("before", "after")}
    if erratum["change"] != "edit_question" or any(set(text) & set("\\^`") for text in texts.values()):
        return {}
    words = {side: text.split(" ") for side, text in texts.items()}
    same_start = _shared_start(*words.values())
    same_end = _shared_start(*(each[same_start:][::-1] for each in words.values()))
    start, end = max(same_start - CONTEXT, 0), max(same_end - CONTEXT, 0)
    return {
        side: "… " * bool(start) + " ".join(each[start : len(each) - end]) + " …" * bool(end)
        for side, each in words.items()
    }


def _shared_start(one: list[str], other: list[str]) -> int:
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))))


# Browsers cannot hold much more in one page.
MOST_ITEMS = 200_000
COLUMNS = (
    "source_id", "question", "options", "answer_index", "category", "hard", "review_status", "filtered", "option_pull",
)  # fmt: skip
NO_ANSWER = {"u": "unparsed", "t": "truncated", "r": "refused", "e": "error", "m": "missing", "a": "answered"}
MAY_HOLD_MARKUP = r"[$\\`\n]"


def item_data(contents: ReleaseContents) -> bytes:
    full, matrix = contents.full.slice(0, MOST_ITEMS), contents.matrix
    audit = contents.audit.take(pc.index_in(full["source_id"], value_set=contents.audit["source_id"]))
    pending = pc.equal(full["review_status"], "pending")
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
            "doubt": pc.if_else(pending, audit["reason"], None).to_pylist(),
            "mistakes": _by_row(full, "option_mistakes"),
            "replaces": _by_row(full, "option_replaces"),
            **_option_kinds(full),
        }
    )
    aside, errata = _set_aside(contents), reviewed_errata(contents)
    texts = [*_texts(full), *_texts(aside), pc.list_flatten(full["option_replaces"])]
    texts += [pa.array([each[part] for each in errata], pa.string()) for part in ("before", "after")]
    data = {
        "items": items,
        "aside": aside.to_pylist(),
        "members": matrix.members,
        "noAnswer": NO_ANSWER,
        "findings": _by_id(_findings(contents.findings)),
        "errata": _by_id((each["source_id"], each) for each in errata),
        **typeset(
            text
            for column in texts
            for text in column.filter(pc.match_substring_regex(column, MAY_HOLD_MARKUP)).to_pylist()
        ),
    }
    return orjson.dumps(data).replace(b"<", rb"\u003c")


def _texts(items: pa.Table) -> list[pa.ChunkedArray]:
    return [items["question"], pc.list_flatten(items["options"])]


def _set_aside(contents: ReleaseContents) -> pa.Table:
    """The records that were not released, with their text where the release has it. Private ones are not listed."""
    ledger = contents.ledger.filter(pc.invert(pc.is_in(contents.ledger["fate"], pa.array(["released", "held_out"]))))
    other_splits_last = pc.sort_indices(pc.equal(ledger["fate"], "other_split"))  # they can be huge
    ledger = ledger.take(other_splits_last[:MOST_ITEMS])
    source = contents.source.take(pc.index_in(ledger["source_id"], value_set=contents.source["source_id"]))
    return pa.table(
        {name: ledger[name] for name in ("source_id", "fate", "reason", "twin")}
        | {"question_id": ledger["question_id"].cast(pa.string())}
        | {name: source[name] for name in ("question", "options", "answer_index", "category")}
    )


def _vote_codes(contents: ReleaseContents) -> list[str]:
    """For each item, a character for each member: the letter that it chose, or a key of NO_ANSWER."""
    matrix, silent = contents.matrix, contents.votes.filter(contents.votes["answer"].is_null())
    codes = np.where(matrix.choices >= 0, matrix.choices + ord("A"), ord("m")).astype(np.uint8)
    rows = places(silent["source_id"], contents.full["source_id"])
    columns = places(silent["member"], pa.array(matrix.members))
    statuses = places(silent["status"], pa.array(list(NO_ANSWER.values())))
    codes[rows, columns] = np.frombuffer("".join(NO_ANSWER).encode(), np.uint8)[statuses]
    return [row.decode() for row in np.ascontiguousarray(codes).view(f"S{len(matrix.members)}").ravel().tolist()]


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
    column = full[name].combine_chunks()
    rows = pc.list_parent_indices(column).filter(column.flatten().is_valid()).unique()
    return dict(zip(map(str, rows.to_pylist()), column.take(rows).to_pylist(), strict=True))


def _findings(findings: pa.Table) -> Iterator[tuple[str, tuple[str, str, str]]]:
    """Refused candidates are too many, and say nothing of the released item. A replacement shows at its option."""
    unlisted = pa.array([FindingKind.REJECTED_OPTION.value, FindingKind.REPLACED_OPTION.value])
    findings = findings.filter(pc.invert(pc.is_in(findings["kind"], unlisted)))
    for source_id, kind, detail in zip(
        *(findings[name].to_pylist() for name in ("source_id", "kind", "detail")), strict=True
    ):
        yield source_id, (kind, plain_name(kind), detail)


def _by_id(pairs: Iterable[tuple[str, object]]) -> list[tuple[str, list[object]]]:
    grouped = defaultdict(list)
    for source_id, value in pairs:
        grouped[source_id].append(value)
    return list(grouped.items())
