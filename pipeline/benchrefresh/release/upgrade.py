"""Gives the tables of an earlier release the columns that were added since, so that one reader serves for all."""

from collections.abc import Mapping
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from benchrefresh.common.findings import FindingKind
from benchrefresh.panel.analysis.matrix import VoteMatrix
from benchrefresh.release.lock import Lock
from benchrefresh.release.manifest import Manifest
from benchrefresh.release.review_record import AUDIT
from benchrefresh.release.selection import with_pull
from benchrefresh.release.source_table import SOURCE
from benchrefresh.release.tables import FINDINGS, ITEMS, LEDGER, VOTES, among, beside, fitted

# Those releases named a duplicate's twin, and the member that a warning is about, in words alone.
_TWIN = r"(?s)^repeats (?P<twin>.*?)(?:, in another order)?$"
# Of the findings that the next version carries, these sent an item to review.
_DOUBTS = (FindingKind.DOUBTED_KEY, FindingKind.DOUBTED_OPTION, FindingKind.UNVERIFIED)


def upgraded(tables: Mapping[str, pa.Table], manifest: Manifest, lock: Lock) -> tuple[dict[str, pa.Table], Lock]:
    """`core` is left null, since choosing it takes the guessers. `derive` does that."""
    tables = dict(tables)
    if "core" not in tables["full"].column_names:
        tables |= {"votes": fitted(tables["votes"], VOTES), "audit": fitted(tables["audit"], AUDIT)}
        if "filtered" not in tables["full"].column_names:
            tables, lock = _early_tables(tables, manifest, lock), _early_lock(lock, manifest)
        own = [each for each in tables["full"].schema if each.name not in ITEMS.names]
        tables |= {
            "full": fitted(tables["full"], pa.schema([*ITEMS, *own])),
            "source": fitted(tables["source"], SOURCE),
        }
    return tables, lock


def _early_tables(tables: Mapping[str, pa.Table], manifest: Manifest, lock: Lock) -> dict[str, pa.Table]:
    full, ledger, source = tables["full"], tables["ledger"], tables["source"]
    offsets = full["options"].combine_chunks().offsets
    blanks = pa.ListArray.from_arrays(offsets, pa.nulls(offsets[-1].as_py(), pa.string()))
    items = fitted(full, ITEMS, filtered=pa.repeat(True, full.num_rows), option_mistakes=blanks, option_replaces=blanks)

    released, names = beside(full, source), [credit.name for credit in manifest.credits]
    twins = pc.struct_field(pc.extract_regex(ledger["reason"], _TWIN), "twin")
    kept = [sum(each is not None for each in row or ()) for row in released["option_source_positions"].to_pylist()]
    reviewed = pc.is_in(released["review_status"], value_set=pa.array(["accepted", "corrected"]))
    return {
        **tables,
        "full": with_pull(items, VoteMatrix.of(items, tables["votes"], lock.names), lock.sees),
        "ledger": fitted(
            ledger,
            LEDGER,
            source=pa.repeat(" + ".join(names), ledger.num_rows),
            twin=pc.if_else(pc.equal(ledger["fate"], "duplicate"), twins, None),
            question_id=beside(full, ledger)["question_id"],
        ),
        "findings": fitted(tables["findings"], FINDINGS, needs_review=among(tables["findings"]["kind"], _DOUBTS)),
        "source": fitted(
            source,
            SOURCE,
            question_id=released["question_id"],
            category=released["category"],
            open_answer=pc.equal(pc.coalesce(pc.list_value_length(source["options"]), pa.array(kept, pa.int32())), 1),
            corrected=pc.equal(released["review_status"], "corrected"),
            reviewed_hash=pc.if_else(reviewed, released["content_hash"], None),
        ),
    }


def _early_lock(lock: Lock, manifest: Manifest) -> Lock:
    def notes(*starts: str) -> tuple[str, ...]:
        return tuple(note for note in manifest.warnings if note.startswith(starts))

    members = (replace(each, notes=notes(f"member {each.name} ", f"{each.answers}: ")) for each in lock.members)
    return replace(lock, members=tuple(members))
