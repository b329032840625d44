"""Defects planted in the tables between select and validate."""

from dataclasses import replace

import pyarrow as pa
import pytest

from benchrefresh import BenchrefreshError
from benchrefresh.release.tables import ReleaseTables
from helpers import snapshot


def changed(table, **fields):
    rows = table.to_pylist()
    rows[1] |= fields
    return pa.Table.from_pylist(rows, table.schema)


@pytest.mark.parametrize(
    ("table", "plant", "rule"),
    [
        ("full", lambda full: changed(full, answer_index=4, answer="E"), r"the key is in range.*q1"),
        ("full", lambda full: changed(full, answer_index=None), "the key is in range"),
        ("full", lambda full: changed(full, answer="B"), "`answer` and `answer_index` agree"),
        ("full", lambda full: changed(full, options=["a", "b", "c", "a"]), r"no option is repeated.*q1"),
        ("full", lambda full: changed(full, question=None), "filled in"),
        ("full", lambda full: changed(full, hard=False), "`hard` follows from the votes"),
        ("full", lambda full: full.slice(0, 0), "there is at least one item"),
        ("votes", lambda votes: changed(votes, status="guessed"), "vote statuses are known"),
        ("ledger", lambda ledger: ledger.slice(1), r"exactly one fate.*q0"),
    ],
)
def test_a_planted_defect_stops_the_release(project, monkeypatch, table, plant, rule):
    project.run()
    good = snapshot(project.release)
    write = ReleaseTables.save

    def write_with_defect(tables, folder):
        write(replace(tables, **{table: plant(getattr(tables, table))}), folder)

    project.panel["max_correct"] = 2  # so that the tables are made again
    monkeypatch.setattr(ReleaseTables, "save", write_with_defect)
    with pytest.raises(BenchrefreshError, match=f"(?s)Great Expectations stopped.*{rule}"):
        project.run()
    assert snapshot(project.release) == good
