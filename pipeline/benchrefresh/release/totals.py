"""The counts that the manifest and metrics.json state."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchrefresh.common.findings import FindingKind
from benchrefresh.panel.analysis.matrix import Flags
from benchrefresh.release.contents import VALIDATION, ReleaseContents
from benchrefresh.release.tables import among

SET_ASIDE = ("duplicate", "held", "dropped", "refused", "other_split")


def totals(contents: ReleaseContents) -> dict[str, int]:
    full, fates = contents.full, tally(contents.ledger["fate"])
    examples, replaced = contents.extras.get(VALIDATION), pc.list_flatten(full["option_replaces"])
    origins = tally(pc.list_flatten(full["option_origins"]))
    where_any = {
        "unfiltered": int(contents.matrix.exempt.sum()),
        "unexpanded_hard": int((passed_over(contents) & contents.is_hard).sum()),
        "harvested_options": origins["harvested"],
        "replaced_options": len(replaced) - replaced.null_count,
        "validation": pq.read_metadata(pa.BufferReader(examples)).num_rows if examples else 0,
        "held_out": contents.manifest.held_out or fates["held_out"],
    }
    return {
        "source_records": contents.ledger.num_rows,
        "full": full.num_rows,
        "hard": contents.hard.num_rows,
        **({"core": int(contents.is_core.sum())} if contents.has_core else {}),
        "undecided": full["hard"].null_count,
        **{fate: fates[fate] for fate in SET_ASIDE},
        "pending_review": tally(full["review_status"])["pending"],
        "generated_options": origins["generated"],
        "withheld_options": tally(contents.findings["kind"])[FindingKind.WITHHELD_OPTION],
        "members": len(contents.members),
        "missing_votes": contents.votes["correct"].null_count,
        **{name: count for name, count in where_any.items() if count},
    }


def passed_over(contents: ReleaseContents) -> Flags:
    """The items that `expand.only: hard` kept from the writer. One that it tried in vain has a finding instead."""
    full, findings, wanted = contents.full, contents.findings, contents.manifest.options_for_hard_only
    if wanted is None:
        return np.zeros(full.num_rows, bool)
    tried = findings["source_id"].filter(among(findings["kind"], [FindingKind.NOT_EXPANDED, FindingKind.FEW_OPTIONS]))
    origins = full["option_origins"].combine_chunks()
    written = (
        pc.list_parent_indices(origins)
        .filter(pc.is_in(origins.flatten(), pa.array(["generated", "harvested"])))
        .to_numpy()
    )
    left: Flags = (
        (np.bincount(written, minlength=full.num_rows) == 0)
        & (pc.list_value_length(origins).to_numpy() < wanted)
        & ~np.array(pc.is_in(full["source_id"], value_set=tried))
    )
    return left


def tally(column: pa.ChunkedArray) -> Counter[str]:
    return Counter({entry["values"]: entry["counts"] for entry in pc.value_counts(column).to_pylist()})
