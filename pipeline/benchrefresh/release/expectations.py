"""The Great Expectations suites that a release must pass."""

import contextlib
import io
from collections import Counter
from collections.abc import Sequence
from typing import Any, get_args

import pyarrow as pa

from benchrefresh.common import telemetry
from benchrefresh.common.errors import BenchrefreshError
from benchrefresh.common.items import LETTERS, VoteStatus
from benchrefresh.panel.analysis.matrix import VoteMatrix
from benchrefresh.panel.rules import Rule, VoteRule
from benchrefresh.release.tables import ReleaseTables

EXAMPLES_SHOWN = 5
DESCRIBED = ("option_ids", "option_origins", "option_verdicts")
CHECKED = [
    "source_id", "question_id", "question", "options", "answer", "answer_index", "category", "hard", "filtered",
    "core", "core_exclusion", *DESCRIBED,
]  # fmt: skip


def great_expectations() -> Any:
    telemetry.switch_off()
    import great_expectations.expectations

    return great_expectations


def validate(tables: ReleaseTables, source_ids: Sequence[str], hard_rule: Rule) -> list[str]:
    """Returns what was checked, or raises with every failure."""
    import pandas as pd

    gx = great_expectations()
    expect = gx.expectations

    def rule(description: str, column: str) -> tuple[str, Any]:
        # Nulls pass an in-set check, so every such column holds plain booleans.
        return description, expect.ExpectColumnValuesToBeInSet(column=column, value_set=[True])

    suites = {
        "items": (
            pd.DataFrame(_item_facts(tables, hard_rule)),
            [
                ("there is at least one item", expect.ExpectTableRowCountToBeBetween(min_value=1)),
                ("question ids are unique", expect.ExpectColumnValuesToBeUnique(column="question_id")),
                ("source ids are unique", expect.ExpectColumnValuesToBeUnique(column="source_id")),
                rule("ids, questions and options are filled in", "filled_in"),
                rule("an item has two options or more", "enough_options"),
                rule("no option is repeated", "options_differ"),
                rule("the key is in range", "key_in_range"),
                rule("`answer` and `answer_index` agree", "key_fields_agree"),
                rule("every option has an id, an origin and a verdict", "options_described"),
                rule("`hard` follows from the votes", "hard_follows_votes"),
                rule(
                    "a hard item is in `core` or has a reason not to be, and no other has either", "core_is_explained"
                ),
            ],
        ),
        "votes": (
            tables.votes.select(["source_id", "status"]).to_pandas(),
            [
                ("every vote has a status", expect.ExpectColumnValuesToNotBeNull(column="status")),
                (
                    "vote statuses are known",
                    expect.ExpectColumnValuesToBeInSet(column="status", value_set=list(get_args(VoteStatus))),
                ),
            ],
        ),
        "ledger": (
            pd.DataFrame(_ledger_facts(tables, source_ids)),
            [
                rule("every source record has exactly one fate", "one_fate"),
                rule("the released records are the items", "released_if_item"),
            ],
        ),
    }
    context = gx.get_context(mode="ephemeral")
    source = context.data_sources.add_pandas("release")
    failures = []
    for name, (frame, checks) in suites.items():
        for description, expectation in checks:
            expectation.meta = {"rule": description}
        suite = gx.ExpectationSuite(name=name, expectations=[expectation for _, expectation in checks])
        definition = source.add_dataframe_asset(name).add_batch_definition_whole_dataframe("all")
        with contextlib.redirect_stderr(io.StringIO()):  # its own progress bars
            outcome = definition.get_batch({"dataframe": frame}).validate(suite, result_format="SUMMARY")
        failures += [_describe(result, frame) for result in outcome.results if not result.success]
    if failures:
        raise BenchrefreshError(
            "Great Expectations stopped the release, and the last one is unchanged. These rules failed:\n"
            + "\n".join(f"  {failure}" for failure in failures)
        )
    return [description for _, checks in suites.values() for description, _ in checks]


def _describe(result: Any, frame: Any) -> str:
    rows = (result.result.get("partial_unexpected_index_list") or [])[:EXAMPLES_SHOWN]
    examples = ", ".join(str(source_id) for source_id in frame["source_id"].iloc[rows])
    broken = f" (broken by {result.result['unexpected_count']:,}, such as {examples})" if rows else ""
    return f"{result.expectation_config.meta['rule']}{broken}"


def _column(table: pa.Table, name: str) -> list[Any]:
    return list(table[name].to_pylist())


def _item_facts(tables: ReleaseTables, hard_rule: Rule) -> dict[str, list[Any]]:
    """Great Expectations cannot look inside list columns, so each rule gets a scalar one."""
    rows = tables.full.select(CHECKED).to_pylist()
    keys = {row["source_id"]: _key_id(row) for row in rows}
    right: Counter[str] = Counter()
    absent: Counter[str] = Counter()
    for source_id, option, counts in zip(
        *(_column(tables.votes, name) for name in ("source_id", "option_id", "counts")), strict=True
    ):
        right[source_id] += bool(counts and option and option == keys.get(source_id))
        absent[source_id] += not counts

    by_the_rule = {} if isinstance(hard_rule, VoteRule) else _split_again(tables, hard_rule)

    def hard_follows_votes(row: dict[str, Any]) -> bool:
        if not row["filtered"]:
            return row["hard"] is True
        if not isinstance(hard_rule, VoteRule):
            return row["source_id"] in right and row["hard"] is by_the_rule[row["source_id"]]
        fewest, limit = right[row["source_id"]], hard_rule.threshold(row["category"])
        possible = {count <= limit for count in (fewest, fewest + absent[row["source_id"]])}
        return row["source_id"] in right and row["hard"] is (possible.pop() if len(possible) == 1 else None)

    def texts(row: dict[str, Any]) -> list[str]:
        if "texts" not in row:
            row["texts"] = [(text or "").strip() for text in row["options"] or ()]
        return list(row["texts"])

    return {
        "source_id": [row["source_id"] for row in rows],
        "question_id": [row["question_id"] for row in rows],
        "filled_in": [
            row["question_id"] is not None and all([row["source_id"], (row["question"] or "").strip(), *texts(row)])
            for row in rows
        ],
        "enough_options": [len(texts(row)) >= 2 for row in rows],
        "options_differ": [len(set(texts(row))) == len(texts(row)) for row in rows],
        "key_in_range": [row["answer_index"] in range(len(texts(row))) for row in rows],
        "key_fields_agree": [dict(enumerate(LETTERS)).get(row["answer_index"], "?") == row["answer"] for row in rows],
        "options_described": [
            all(len(row[name] or ()) == len(texts(row)) and all(row[name] or ()) for name in DESCRIBED) for row in rows
        ],
        "core_is_explained": [bool(row["core"]) + bool(row["core_exclusion"]) == bool(row["hard"]) for row in rows],
        "hard_follows_votes": [hard_follows_votes(row) for row in rows],
    }


def _split_again(tables: ReleaseTables, rule: Rule) -> dict[str, bool | None]:
    members = tables.votes["member"].unique().to_pylist()
    hard, undecided = rule.split(VoteMatrix.of(tables.full, tables.votes, members))
    return dict(zip(_column(tables.full, "source_id"), pa.array(hard, mask=undecided).to_pylist(), strict=True))


def _key_id(row: dict[str, Any]) -> str | None:
    return dict(enumerate(row["option_ids"] or ())).get(row["answer_index"])


def _ledger_facts(tables: ReleaseTables, source_ids: Sequence[str]) -> dict[str, list[Any]]:
    ledger_ids = _column(tables.ledger, "source_id")
    in_ledger, in_source = Counter(ledger_ids), Counter(source_ids)
    fates = dict(zip(ledger_ids, _column(tables.ledger, "fate"), strict=True))
    items = set(_column(tables.full, "source_id"))
    every = list(dict.fromkeys([*source_ids, *ledger_ids, *items]))
    return {
        "source_id": every,
        "one_fate": [in_ledger[each] == in_source[each] == 1 and bool(fates[each]) for each in every],
        "released_if_item": [(fates.get(each) == "released") == (each in items) for each in every],
    }
