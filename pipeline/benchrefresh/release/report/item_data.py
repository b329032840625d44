"""The item browser's data: a list for each column, as JSON that is safe inside a script element."""

from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from benchrefresh.analysis.matrix import places
from benchrefresh.release.contents import ReleaseContents
from benchrefresh.release.figures import option_counts

# Browsers cannot hold much more in one page.
MOST_ITEMS = 200_000
COLUMNS = ("source_id", "question_id", "question", "options", "answer_index", "category", "hard", "review_status")
NO_ANSWER = {"u": "unparsed", "t": "truncated", "r": "refused", "e": "error", "m": "missing"}


def item_data(contents: ReleaseContents) -> bytes:
    full = contents.full.slice(0, MOST_ITEMS)
    audit = contents.audit.take(pc.index_in(full["source_id"], value_set=contents.audit["source_id"]))
    pending = pc.equal(full["review_status"], "pending")
    items = (
        {
            name: orjson.Fragment(orjson.dumps(full[name].to_pylist())) for name in COLUMNS
        }  # one list in memory at a time
        | {
            "question_id": full["question_id"].cast(pa.string()).to_pylist(),  # JavaScript would round a long number
            "votes": _vote_codes(contents)[:MOST_ITEMS],
            "right": contents.matrix.correct[:MOST_ITEMS].tolist(),
            "suspicion": pc.round(audit["score"].fill_null(0), 4).to_pylist(),
            "doubt": pc.if_else(pending, audit["reason"], None).to_pylist(),
            **_option_kinds(full),
        }
    )
    data = {"items": items, "members": contents.matrix.members, "noAnswer": NO_ANSWER}
    return orjson.dumps(data | {"findings": _findings(contents.findings, full)}).replace(b"<", rb"\u003c")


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


def _findings(findings: pa.Table, full: pa.Table) -> dict[str, list[tuple[str, str]]]:
    """By row. Candidates that screening refused are too many, and say nothing of the released item."""
    findings = findings.filter(pc.not_equal(findings["kind"], "rejected_option"))
    rows = places(findings["source_id"], full["source_id"]).tolist()
    found: dict[str, list[tuple[str, str]]] = {}
    for row, kind, detail in zip(rows, findings["kind"].to_pylist(), findings["detail"].to_pylist(), strict=True):
        if row >= 0:
            found.setdefault(str(row), []).append((kind, detail))
    return found
