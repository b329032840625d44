"""Defects planted in the tables between select and validate."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc
import pytest

from benchrefresh import BenchrefreshError
from benchrefresh.release.contents import ReleaseContents
from benchrefresh.release.expectations import validate
from benchrefresh.release.tables import ReleaseTables
from helpers import snapshot


def changed(table, **fields):
    rows = table.to_pylist()
    rows[1] |= fields
    return pa.Table.from_pylist(rows, table.schema)


@pytest.fixture(scope="module")
def tables(measured_release):
    return ReleaseContents.read(measured_release)


@pytest.mark.parametrize(
    ("table", "plant", "rule"),
    [
        ("full", lambda full: changed(full, answer_index=4, answer="E"), r"the key is in range.*test1"),
        ("full", lambda full: changed(full, answer_index=None), "the key is in range"),
        ("full", lambda full: changed(full, answer="C"), "`answer` and `answer_index` agree"),
        ("full", lambda full: changed(full, options=["a", "b", "c", "a"]), r"no option is repeated.*test1"),
        ("full", lambda full: changed(full, question=None), "filled in"),
        ("full", lambda full: changed(full, hard=True), "`hard` follows from the votes"),
        ("full", lambda full: full.slice(0, 0), "there is at least one item"),
        ("votes", lambda votes: changed(votes, status="guessed"), "vote statuses are known"),
        ("ledger", lambda ledger: ledger.filter(pc.field("source_id") != "test0"), r"exactly one fate.*test0"),
    ],
)
def test_a_planted_defect_is_named(tables, table, plant, rule):
    with pytest.raises(BenchrefreshError, match=f"(?s)Great Expectations stopped.*{rule}"):
        validate(replace(tables, **{table: plant(getattr(tables, table))}), tables.ledger["source_id"].to_pylist())


def test_a_defect_stops_the_release(project, monkeypatch):
    project.run()
    good, save = snapshot(project.release), ReleaseTables.save

    def save_with_defect(tables, folder):
        save(replace(tables, full=changed(tables.full, hard=False)), folder)

    project.panel["max_correct"] = 2  # so that the tables are made again
    monkeypatch.setattr(ReleaseTables, "save", save_with_defect)
    with pytest.raises(
        BenchrefreshError, match=r"rules failed:\n  `hard` follows from the votes \(broken by 1, such as q1"
    ):
        project.run()
    assert snapshot(project.release) == good
