"""The counts that the manifest and metrics.json state."""

from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from benchrefresh.release.contents import ReleaseContents

SET_ASIDE = ("duplicate", "held", "dropped", "refused", "other_split")


def totals(contents: ReleaseContents) -> dict[str, int]:
    full, fates = contents.full, tally(contents.ledger["fate"])
    return {
        "source_records": contents.ledger.num_rows,
        "full": full.num_rows,
        "hard": contents.hard.num_rows,
        "undecided": full["hard"].null_count,
        **{fate: fates[fate] for fate in SET_ASIDE},
        "pending_review": tally(full["review_status"])["pending"],
        "generated_options": tally(pc.list_flatten(full["option_origins"]))["generated"],
        "withheld_options": tally(contents.findings["kind"])["withheld_option"],
        "members": len(contents.members),
        "missing_votes": contents.votes["correct"].null_count,
    }


def tally(column: pa.ChunkedArray) -> Counter[str]:
    return Counter({entry["values"]: entry["counts"] for entry in pc.value_counts(column).to_pylist()})
