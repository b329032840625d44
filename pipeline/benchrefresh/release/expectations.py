"""The Great Expectations suites that a release must pass."""

import contextlib
import io
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, get_args

import pyarrow as pa

from benchrefresh.common import telemetry
from benchrefresh.common.errors import BenchrefreshError
from benchrefresh.common.items import LETTERS, VoteStatus
from benchrefresh.panel.analysis.matrix import VoteMatrix
from benchrefresh.panel.rules import VoteRule
from benchrefresh.release.tables import ReleaseTables, rows_of

EXAMPLES_SHOWN = 5
DESCRIBED = ("option_ids", "option_origins", "option_verdicts")
CHECKED = [
    "source_id", "question_id", "question", "options", "answer", "answer_index", "category", "hard", "filtered",
    "core", "core_exclusion", *DESCRIBED,
]  # fmt: skip

Outcomes = list[tuple[str, bool]]  # for each record, whether a rule holds. No null, which would pass an in-set check


def great_expectations() -> Any:
    telemetry.switch_off()
    import great_expectations.expectations

    return great_expectations


@cache
def _batches() -> Any:
    asset = (
        great_expectations()
        .get_context(mode="ephemeral")
        .data_sources.add_pandas("release")
        .add_dataframe_asset("table")
    )
    return asset.add_batch_definition_whole_dataframe("all")


def validate(tables: ReleaseTables, source_ids: Sequence[str]) -> list[str]:
    """Returns what was checked, or raises with every failure."""
    import pandas as pd

    gx = great_expectations()
    expect = gx.expectations
    of_items = {
        "there is at least one item": expect.ExpectTableRowCountToBeBetween(min_value=1),
        "question ids are unique": expect.ExpectColumnValuesToBeUnique(column="question_id"),
        "source ids are unique": expect.ExpectColumnValuesToBeUnique(column="source_id"),
    }
    of_votes = {
        "every vote has a status": expect.ExpectColumnValuesToNotBeNull(column="status"),
        "vote statuses are known": expect.ExpectColumnValuesToBeInSet(column="status", value_set=get_args(VoteStatus)),
    }
    # Great Expectations cannot look inside lists or across tables, so these rules get a row for each record. One
    # expectation serves them all, since its cost hardly depends on the rows.
    item_rules, ledger_rules = _item_rules(tables), _ledger_rules(tables, source_ids)
    outcomes = [(rule, *each) for rule, found in (item_rules | ledger_rules).items() for each in found]
    suites = [
        (tables.full.select(["source_id", "question_id"]).to_pandas(), of_items),
        (tables.votes.select(["source_id", "status"]).to_pandas(), of_votes),
        (
            pd.DataFrame(outcomes, columns=["rule", "source_id", "holds"]),
            {"every rule holds": expect.ExpectColumnValuesToBeInSet(column="holds", value_set=[True])},
        ),
    ]
    failures = []
    for frame, checks in suites:
        for description, expectation in checks.items():
            expectation.meta = {"rule": description}
        suite = gx.ExpectationSuite(name="release", expectations=list(checks.values()))
        with contextlib.redirect_stderr(io.StringIO()):  # its own progress bars
            outcome = _batches().get_batch({"dataframe": frame}).validate(suite, result_format="COMPLETE")
        failures += [line for result in outcome.results if not result.success for line in _described(result, frame)]
    if failures:
        raise BenchrefreshError(
            "Great Expectations stopped the release, and the last one is unchanged. These rules failed:\n"
            + "\n".join(f"  {failure}" for failure in failures)
        )
    return [*of_items, *item_rules, *of_votes, *ledger_rules]


def _described(result: Any, frame: Any) -> list[str]:
    rule, broken = result.expectation_config.meta["rule"], frame.iloc[result.result.get("unexpected_index_list") or []]
    by_rule = broken.assign(rule=broken.get("rule", rule)).groupby("rule", sort=False)["source_id"]
    return [
        f"{name} (broken by {len(ids):,}, such as {', '.join(map(str, ids.head(EXAMPLES_SHOWN)))})"
        for name, ids in by_rule
    ] or [rule]


def _item_rules(tables: ReleaseTables) -> dict[str, Outcomes]:
    rows = tables.full.select(CHECKED).to_pylist()
    for row in rows:
        row["options"] = [(text or "").strip() for text in row["options"] or ()]
    by_votes, letters = _hard_by_votes(tables, rows), dict(enumerate(LETTERS))
    rules: dict[str, Callable[[dict[str, Any]], bool]] = {
        "ids, questions and options are filled in": lambda row: (
            row["question_id"] is not None and all([row["source_id"], (row["question"] or "").strip(), *row["options"]])
        ),
        "an item has two options or more": lambda row: len(row["options"]) >= 2,
        "no option is repeated": lambda row: len(set(row["options"])) == len(row["options"]),
        "the key is in range": lambda row: row["answer_index"] in range(len(row["options"])),
        "`answer` and `answer_index` agree": lambda row: letters.get(row["answer_index"], "?") == row["answer"],
        "every option has an id, an origin and a verdict": lambda row: all(
            len(row[name] or ()) == len(row["options"]) and all(row[name] or ()) for name in DESCRIBED
        ),
        "`hard` follows from the votes": lambda row: (
            row["hard"] is (by_votes.get(row["source_id"], "no votes") if row["filtered"] else True)
        ),
        "a hard item is in `core` or has a reason not to be, and no other has either": lambda row: (
            bool(row["core"]) + bool(row["core_exclusion"]) == bool(row["hard"])
        ),
    }
    return {name: [(row["source_id"], holds(row)) for row in rows] for name, holds in rules.items()}


def _hard_by_votes(tables: ReleaseTables, rows: Sequence[dict[str, Any]]) -> dict[str, bool | None]:
    """For the items that have votes. A count of votes is made afresh, by other code than that which chose them."""
    rule = tables.lock.rule
    keys = {row["source_id"]: dict(enumerate(row["option_ids"] or ())).get(row["answer_index"]) for row in rows}
    right, absent = Counter[str](), Counter[str]()
    for source_id, option, counts in rows_of(tables.votes, "source_id", "option_id", "counts"):
        right[source_id] += bool(counts and option and option == keys.get(source_id))
        absent[source_id] += not counts
    if isinstance(rule, VoteRule):
        room = [
            (rule.threshold(row["category"]) - right.get(name := row["source_id"], 0), absent[name]) for row in rows
        ]
        hard = [True if left >= missing else None if left >= 0 else False for left, missing in room]
    else:
        split = rule.split(VoteMatrix.of(tables.full, tables.votes, tables.votes["member"].unique().to_pylist()))
        hard = pa.array(split.hard, mask=split.undecided).to_pylist()
    return {row["source_id"]: each for row, each in zip(rows, hard, strict=True) if row["source_id"] in right}


def _ledger_rules(tables: ReleaseTables, source_ids: Sequence[str]) -> dict[str, Outcomes]:
    in_ledger, in_source = Counter(tables.ledger["source_id"].to_pylist()), Counter(source_ids)
    fates, items = dict(rows_of(tables.ledger, "source_id", "fate")), set(tables.full["source_id"].to_pylist())
    every = dict.fromkeys([*source_ids, *in_ledger, *items])
    return {
        "every source record has exactly one fate": [
            (each, in_ledger[each] == in_source[each] == 1 and bool(fates[each])) for each in every
        ],
        "the released records are the items": [
            (each, (fates.get(each) == "released") == (each in items)) for each in every
        ],
    }
