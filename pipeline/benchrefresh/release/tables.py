"""The tables of a release."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypedDict, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchrefresh.common.files import replacing, write_bytes
from benchrefresh.common.items import LETTERS, Fate, Item, Vote, VoteStatus
from benchrefresh.panel.analysis.matrix import Flags, Integers, VoteMatrix, places
from benchrefresh.panel.members import Member, counts
from benchrefresh.release.folder import LOCK
from benchrefresh.release.lock import Lock
from benchrefresh.scoring.marking import is_right


class ItemRow(TypedDict):
    """An item with MMLU-Pro's columns, and `source_id`."""

    question_id: int
    question: str
    options: list[str]
    answer: str
    answer_index: int
    cot_content: str
    category: str
    src: str
    source_id: str


def item_row(item: Item) -> ItemRow:
    return {
        "question_id": item.question_id,
        "question": item.question,
        "options": list(item.texts),
        "answer": item.letter_of(item.key),
        "answer_index": item.key_index,
        "cot_content": item.cot_content,
        "category": item.category,
        "src": item.src,
        "source_id": item.source_id,
    }


_TEXT, _TEXTS, _NUMBERS = pa.string(), pa.list_(pa.string()), pa.list_(pa.int64())
ITEMS = pa.schema({
    "question_id": pa.int64(), "question": _TEXT, "options": _TEXTS, "answer": _TEXT, "answer_index": pa.int64(),
    "cot_content": _TEXT, "category": _TEXT, "src": _TEXT, "source_id": _TEXT,
    "hard": pa.bool_(), "review_status": _TEXT, "content_hash": _TEXT,
    "option_ids": _TEXTS, "option_origins": _TEXTS, "option_writers": _TEXTS, "option_verdicts": _TEXTS,
    "option_source_positions": _NUMBERS, "option_pull": _NUMBERS, "option_mistakes": _TEXTS, "option_replaces": _TEXTS,
    "filtered": pa.bool_(), "core": pa.bool_(), "core_exclusion": _TEXT, "stands_alone": pa.bool_(),
    "option_rulings": _TEXTS, "option_given_by": pa.list_(_TEXTS),
})  # fmt: skip
# Only where some item has a picture. In a file, the column `images` lies beside it with the pictures' bytes.
PICTURES = pa.field(
    "pictures", pa.list_(pa.struct({"sha256": _TEXT, "media_type": _TEXT, "width": pa.int64(), "height": pa.int64()}))
)
VOTES = pa.schema({
    "question_id": pa.int64(), "source_id": _TEXT, "member": _TEXT, "protocol": _TEXT, "status": _TEXT,
    "answer": _TEXT, "option_id": _TEXT, "correct": pa.bool_(), "counts": pa.bool_(), "content_hash": _TEXT,
    "text": _TEXT,
})  # fmt: skip
OBSERVED = VOTES.append(pa.field("role", _TEXT))  # `observers` or `without_pictures`
LEDGER = pa.schema({
    "source_id": _TEXT, "fate": _TEXT, "reason": _TEXT, "source": _TEXT, "twin": _TEXT, "question_id": pa.int64(),
})  # fmt: skip
FINDINGS = pa.schema({
    "source_id": _TEXT, "kind": _TEXT, "detail": _TEXT, "needs_review": pa.bool_(), "option": _TEXT, "twin": _TEXT,
})  # fmt: skip
OPTION_FIELDS = {
    "option_ids": "id", "options": "text", "option_source_positions": "position", "option_origins": "origin",
    "option_writers": "writer", "option_verdicts": "verdict", "option_mistakes": "mistake",
    "option_replaces": "replaces", "option_given_by": "given_by", "option_rulings": "ruling",
}  # fmt: skip
NEW_ORIGINS = ("generated", "harvested")
_SELECTED = ("full", "votes", "ledger", "findings", "audit", "observed")


@dataclass(frozen=True)
class ReleaseTables:
    """All that choosing the sets takes. The select stage hands it to validate and release."""

    full: pa.Table
    votes: pa.Table  # its texts may be dictionary-encoded
    ledger: pa.Table
    findings: pa.Table
    audit: pa.Table
    observed: pa.Table  # the votes of those who select nothing
    lock: Lock

    @staticmethod
    def load(folder: Path) -> "ReleaseTables":
        tables = {name: pq.ParquetFile(folder / f"{name}.parquet").read() for name in _SELECTED}
        return ReleaseTables(**tables, lock=Lock.of((folder / LOCK).read_bytes()))

    def save(self, folder: Path) -> None:
        for name in _SELECTED:
            with replacing(folder / f"{name}.parquet") as file:
                pq.write_table(getattr(self, name).combine_chunks(), file, compression="zstd")
        write_bytes(folder / LOCK, self.lock.to_bytes())

    @cached_property
    def is_hard(self) -> Flags:
        """False for an undecided item."""
        return flags(self.full["hard"])

    @cached_property
    def is_core(self) -> Flags:
        return flags(self.full["core"])

    def observed_by(self, role: str) -> pa.Table:
        return self.observed.filter(among(self.observed["role"], [role]))

    def observed_matrix(self, role: str) -> VoteMatrix:
        return VoteMatrix.of(self.full, self.observed_by(role), [each.name for each in getattr(self.lock, role)])


def items_table(items: Sequence[Item], pending: Collection[str]) -> pa.Table:
    """`hard`, `core` and `option_pull` are left for the selection to fill in."""
    from benchrefresh.sources.options.arrangement import stands_alone  # slow to load, and `derive` needs none of it

    def row(item: Item) -> dict[str, Any]:
        return {
            **item_row(item),
            "review_status": review_status(item, pending),
            "content_hash": item.content_hash,
            **{name: [getattr(each, field) for each in item.options] for name, field in OPTION_FIELDS.items()},
            "filtered": item.filtered,
            "stands_alone": stands_alone(item),
            "pictures": list(map(asdict, item.pictures)),
            "cot_content": item.cot_content if _solution_still_fits(item) else "",
        }

    schema = ITEMS.append(PICTURES) if any(item.pictures for item in items) else ITEMS
    return pa.Table.from_pylist([row(item) for item in items], schema)


def examples_table(examples: Sequence[Item]) -> pa.Table:
    """The validation split."""
    solutions = pa.array([item.cot_content for item in examples], _TEXT)
    return with_column(items_table(examples, pending=()), "cot_content", solutions)


def review_status(item: Item, pending: Collection[str]) -> str:
    if item.source_id in pending:
        return "pending"
    if item.corrected:
        return "corrected"
    return "accepted" if item.settled else "unreviewed"


def _solution_still_fits(item: Item) -> bool:
    """A worked solution ends in a letter, which is wrong once the options have moved or the key has."""
    return not item.corrected and all(option.position in (None, place) for place, option in enumerate(item.options))


def votes_table(
    votes: Iterable[Vote], members: Iterable[Member], items: Iterable[Item], sees: str, unsolved: Collection[str] = ()
) -> pa.Table:
    """A vote on other content than the members are shown is as good as missing, and one on another item is left out."""
    by_id, protocols = {item.source_id: item for item in items}, {each.name: each.protocol_label for each in members}
    hashes = {name: (item.original if sees == "original" else item).content_hash for name, item in by_id.items()}
    letters = {
        name: dict(zip((each.id for each in item.options), LETTERS, strict=False)) for name, item in by_id.items()
    }
    kept = [
        vote
        if vote.content_hash == hashes[vote.source_id]
        else Vote(vote.source_id, vote.member, vote.content_hash, "missing")
        for vote in votes
        if vote.source_id in hashes
    ]
    columns = {
        "question_id": [by_id[vote.source_id].question_id for vote in kept],
        "source_id": [vote.source_id for vote in kept],
        "member": [vote.member for vote in kept],
        "protocol": [protocols[vote.member] for vote in kept],
        "status": [vote.status for vote in kept],
        # A wrong open answer has no letter, nor has an option that was replaced since.
        "answer": [letters[vote.source_id].get(vote.option or "") for vote in kept],
        "option_id": [vote.option for vote in kept],
        "correct": [is_right(by_id[vote.source_id], vote.option) for vote in kept],
        "counts": pa.nulls(len(kept), pa.bool_()),
        "content_hash": [vote.content_hash for vote in kept],
        "text": [vote.text for vote in kept],
    }
    return recounted(pa.table(columns, VOTES), unsolved)


def recounted(votes: pa.Table, unsolved: Collection[str]) -> pa.Table:
    """With `counts` and `correct` as they are where these statuses count as wrong answers."""
    counting = among(votes["status"], [each for each in get_args(VoteStatus) if counts(each, unsolved)])
    if votes["counts"].equals(pa.chunked_array([counting])):
        return votes
    correct = pc.if_else(counting, votes["correct"].fill_null(False), None)
    return with_column(with_column(votes, "counts", counting), "correct", correct)


def ledger_table(fates: Iterable[Fate], items: Iterable[Item], sources: Mapping[str, str]) -> pa.Table:
    """`sources` has the name of each record's source, in the records' order. `fates` are of those that are no items."""
    order = {source_id: place for place, source_id in enumerate(sources)}
    rows: list[dict[str, Any]] = [
        *({"source_id": it.source_id, "fate": it.fate, "reason": it.reason, "twin": it.twin} for it in fates),
        *({"source_id": it.source_id, "fate": "released", "question_id": it.question_id} for it in items),
    ]
    rows.sort(key=lambda row: order[row["source_id"]])
    return pa.Table.from_pylist([row | {"source": sources[row["source_id"]]} for row in rows], LEDGER)


def records_table(records: Sequence[object], schema: pa.Schema) -> pa.Table:
    """A column that the records have no field for is null."""
    return pa.table({name: [getattr(record, name, None) for record in records] for name in schema.names}, schema)


def with_column(table: pa.Table, name: str, column: pa.Array | pa.ChunkedArray) -> pa.Table:
    return table.set_column(table.schema.get_field_index(name), name, column)


def fitted(table: pa.Table, schema: pa.Schema, **known: Any) -> pa.Table:
    """With just the schema's columns. One that the table lacks is taken from `known`, or else is null."""
    columns = known | dict(zip(table.column_names, table.columns, strict=True))
    return pa.table({each.name: columns.get(each.name, pa.nulls(table.num_rows, each.type)) for each in schema})


def beside(table: pa.Table, rows: pa.Table, by: str = "source_id") -> pa.Table:
    """The table's row for each of `rows`, or nulls."""
    return table.take(pc.index_in(rows[by], value_set=table[by]))


def flags(column: pa.ChunkedArray) -> Flags:
    """False for null."""
    found: Flags = column.fill_null(False).to_numpy()
    return found


def option_counts(items: pa.Table) -> Integers:
    """Zero where a row has no options of its own."""
    counts: Integers = pc.list_value_length(items["options"]).fill_null(0).to_numpy().astype("int64")
    return counts


def source_option_counts(items: pa.Table) -> Integers:
    """How many of each item's options are the source's."""
    return count_per_row(items["option_source_positions"])


def count_per_row(lists: pa.ChunkedArray, counted: Flags | None = None) -> Integers:
    """`counted` marks entries of all the lists in a row. By default, those that are not null."""
    lists = lists.combine_chunks()
    counted = np.array(lists.flatten().is_valid()) if counted is None else counted
    return np.bincount(pc.list_parent_indices(lists).to_numpy()[counted], minlength=len(lists))


def key_flags(items: pa.Table) -> Flags:
    """For all the items' options in a row, whether each is a key."""
    sizes = option_counts(items)
    is_key = np.zeros(sizes.sum(), bool)
    is_key[sizes.cumsum() - sizes + items["answer_index"].to_numpy()] = True
    return is_key


def origin_flags(items: pa.Table, *origins: str) -> Flags:
    """Likewise, whether each has one of these origins."""
    return np.array(among(pc.list_flatten(items["option_origins"]), origins))


def rows_of(table: pa.Table, *names: str) -> Iterator[tuple[Any, ...]]:
    return zip(*(table[name].to_pylist() for name in names), strict=True)


def tally(column: pa.ChunkedArray) -> Counter[str]:
    return Counter({entry["values"]: entry["counts"] for entry in pc.value_counts(column).to_pylist()})


def among(column: pa.ChunkedArray, texts: Collection[str]) -> pa.Array:
    return pa.array(places(column, pa.array(list(texts), pa.string())) >= 0)
