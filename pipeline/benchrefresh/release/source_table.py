"""What the source said, so that recorded answers can be joined to a release just as to its project."""

from collections.abc import Iterable, Sequence

import pyarrow as pa

from benchrefresh.items import Item, Option, source_options

SOURCE = pa.schema({
    "source_id": pa.string(), "subject": pa.string(),
    "question": pa.string(), "options": pa.list_(pa.string()), "answer_index": pa.int64(),
})  # fmt: skip


def source_table(ingested: Sequence[Item], released: Iterable[Item]) -> pa.Table:
    """The wording is null where the released item, less its generated options, still has it."""
    standing = {item.source_id: _wording(item.original) for item in released}
    rows = [
        {"source_id": item.source_id, "subject": item.subject}
        | ({} if standing.get(item.source_id) == _wording(item) else _wording(item))
        for item in ingested
    ]
    return pa.Table.from_pylist(rows, SOURCE)


def _wording(item: Item) -> dict[str, object]:
    return {"question": item.question, "options": list(item.texts), "answer_index": item.key_index}


def restored_items(full: pa.Table, source: pa.Table) -> tuple[list[Item], list[Item]]:
    """The released items and the source's, with as much of each as a join of answers looks at."""
    source_rows = source.to_pylist()
    subjects = {row["source_id"]: row["subject"] for row in source_rows}
    columns = ["source_id", "question_id", "question", "options", "answer_index", "review_status"]
    released = {
        row["source_id"]: Item(
            row["source_id"],
            row["question_id"],
            row["question"],
            tuple(map(Option, row["option_ids"], row["options"], row["option_source_positions"])),
            row["option_ids"][row["answer_index"]],
            subject=subjects[row["source_id"]],
            corrected=row["review_status"] == "corrected",
        )
        for row in full.select([*columns, "option_ids", "option_source_positions"]).to_pylist()
    }
    ingested = []
    for row in source_rows:
        if row["question"] is None:
            ingested.append(released[row["source_id"]].original)
        else:
            options = source_options(row["options"])
            key = options[row["answer_index"]].id
            ingested.append(Item(row["source_id"], 0, row["question"], options, key, subject=row["subject"]))
    return list(released.values()), ingested
