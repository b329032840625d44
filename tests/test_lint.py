import pytest

from benchrefresh.stages.lint import lint
from helpers import item, records


@pytest.mark.parametrize(
    ("options", "kinds"),
    [
        (["up", "down", "up"], ["duplicate_option"]),
        (["1/2", "0.5", "2"], ["equivalent_option"]),
        (["2", "4", "All of the above"], ["positional_option"]),
        (["\frac{1}{2}", "2"], ["control_character"]),
        (["alone"], ["too_few_options"]),
        (["Co", "CO", "-1", "1", "None", "98% or above", "Vitamin A"], []),
    ],
)
def test_findings(options, kinds):
    assert [finding.kind for finding in lint([item(options=options)]).findings] == kinds


def test_order_makes_another_item_only_where_options_name_letters():
    plain = [item("a", options=["x", "y", "z"]), item("b", options=["z", "y", "x"], key=2)]
    lettered = [
        item("c", options=["x", "y", "z", "A and B"], key=3),
        item("d", options=["z", "y", "x", "A and B"], key=3),
    ]
    assert [each.source_id for each in lint(plain + lettered).items] == ["a", "c", "d"]


def test_a_space_before_the_key_is_trimmed_and_reported(project):
    project.set_source([records(1)[0] | {"choices": ["2 m", " right", "4 m"], "answer": "B"}])
    project.run()
    assert project.rows("full")[0]["options"] == ["2 m", "right", "4 m"]
    assert [row["kind"] for row in project.rows("findings")] == ["whitespace_cue"]
