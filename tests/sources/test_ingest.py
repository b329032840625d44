"""Sources in a project: merging, splits, categories and open answers."""

import json

import pytest

from benchrefresh import BenchrefreshError, InputError, ingest
from benchrefresh.common.settings.source import SourceSettings
from benchrefresh.sources.categories import MMLU
from benchrefresh.stages import ingest as stage
from helpers import SHARED, needs_shared, records, write_jsonl


def test_sources_merge_with_their_provenance(project):
    more = [row | {"id": f"m{n}", "question": f"More {n}?", "subject": "Virology"} for n, row in enumerate(records(2))]
    write_jsonl(project.root / "data" / "source" / "more.jsonl", more)
    project.params["sources"][0]["categories"] = {"*": "general"}
    project.params["sources"].append(
        {"path": "data/source/more.jsonl", "name": "lab", "license": "CC-BY-4.0", "categories": "mmlu"}
    )
    project.run()
    rows = project.by_id()
    assert [(rows[name]["category"], rows[name]["src"]) for name in ("q0", "m0")] == [
        ("general", "items"),
        ("health", "lab-Virology"),
    ]
    second = json.loads((project.release / "manifest.json").read_text())["inputs"]["sources"][1]
    assert (second["name"], second["license"], list(second["files"])) == ("lab", "CC-BY-4.0", ["more.jsonl"])


@needs_shared
def test_the_mmlu_map_covers_its_57_subjects():
    assert set(MMLU) == {path.stem.removesuffix("_test") for path in (SHARED / "mmlu" / "test").iterdir()}
    assert (len(MMLU), len(set(MMLU.values()))) == (57, 14)


@pytest.mark.parametrize("other", ["dev", "validation"])
def test_splits_stay_apart_and_overlap_is_reported(tmp_path, other):
    write_jsonl(tmp_path / f"{other}.jsonl", records(2))
    write_jsonl(tmp_path / "test.jsonl", records(4)[1:])
    write_jsonl(tmp_path / "train_set.jsonl", records(4)[3:])
    result = stage.ingest([SourceSettings(path=".")], tmp_path)
    assert [item.source_id for item in result.items] == ["q1", "q2", "q3"]
    assert [item.source_id for item in result.shots] == ["q0", "q1#2"]
    assert [(each.source_id, each.kind) for each in result.findings] == [(n, "split_overlap") for n in ("q1", "q3")]
    assert [fate.fate for fate in result.fates] == ["other_split"] * 3


@pytest.mark.parametrize(
    ("fields", "options"),
    [
        ({"answer": "1.50", "unit": " m "}, ["1.50 m"]),
        ({"answer_number": "3.5", "unit": "$10^{15} \\mathrm{~m}$"}, ["3.5 $\\times 10^{15} \\mathrm{~m}$"]),
        ({"answer": [1, 0.5]}, ["[1, 0.5]"]),
        ({"answer": True}, ["True", "False"]),
        ({"answer": 0}, ["0"]),
        ({"answer": "Half of 48 is 24.\n#### 72"}, ["72"]),
        ({"solution": "So it is $\\boxed{\\frac{1}{2}}$."}, ["$\\frac{1}{2}$"]),
    ],
)
def test_a_short_answer_becomes_the_key(tmp_path, fields, options):
    (row,) = ingest(write_jsonl(tmp_path / "q.jsonl", [{"question": "How much?", **fields}]))
    assert (row["options"], row["answer"]) == (options, "A")


@pytest.mark.parametrize("key", ["B", 2, "y"])
def test_options_under_unknown_names_never_pass_for_an_open_answer(tmp_path, key):
    path = write_jsonl(tmp_path / "q.jsonl", [{"question": "?", "first": "x", "second": "y", "answer": key}])
    with pytest.raises(InputError, match="seem to point at options"):
        ingest(path)
    assert ingest(path, columns={"options": []})[0]["options"] == [str(key)]


def add_open(project, rows):
    write_jsonl(project.root / "data" / "source" / "open.jsonl", rows)
    project.params["sources"].append({"path": "data/source/open.jsonl"})


def fates(project):
    return {row["source_id"]: (row["fate"], row["reason"]) for row in project.rows("ledger")}


def test_open_answers_are_expanded_and_a_missing_picture_is_named(full_project):
    add_open(full_project, [{"question": "Far?", "answer": "right"}, {"question": "See?", "answer": "1", "image": "a"}])
    full_project.run()
    row = full_project.by_id()["open:0"]
    assert (len(row["options"]), row["options"][row["answer_index"]]) == (10, "right")
    assert "its picture 'a' is not in" in fates(full_project)["open:1"][1]


def test_a_panel_is_never_shown_a_key_alone(full_project, server):
    add_open(full_project, [{"question": "Far?", "answer": "right"}])
    full_project.panel["sees"] = "original"
    full_project.run()
    asked = [call for call in server.calls if call.role == "voter" and "Far?" in call.prompt]
    assert len(asked) == 3 and not any("right" in call.prompt for call in asked)
    assert full_project.by_id()["open:0"]["hard"] is not False


def test_without_expand_an_open_answer_has_a_fate_and_is_not_released(project):
    add_open(project, [{"question": "Far?", "answer": "right"}, {"question": "Near?", "solution": "It is right."}])
    project.run()
    assert sorted(project.by_id()) == [f"q{n}" for n in range(6)]
    assert all("Set `expand`" in fates(project)[f"open:{n}"][1] for n in (0, 1))


def test_an_open_answer_that_gets_no_distractor_is_not_released(full_project, server):
    add_open(full_project, [{"question": "Far?", "answer": "right"}])
    replies = {"writer": '{"distractors": []}', "voter": "Answer: right"}
    server.script = lambda call: replies.get(call.role) if "Far?" in call.prompt else None
    full_project.run()
    assert fates(full_project)["open:0"][0] == "held"
    assert "open:0" not in full_project.by_id()


def extracting(call):
    if '"solution":' not in call.prompt:
        return None
    word = call.data["question"].rstrip("?")
    if "copied_answer" not in call.data:
        return json.dumps({"final_answer": "" if word == "proof" else f"right {word}"})
    return "Hm." if word == "silent" else json.dumps({"reason": "it is a step", "faithful": word == "sound"})


def test_an_answer_is_extracted_by_one_model_and_checked_by_another(full_project, server):
    words = ["sound", "doubted", "silent", "proof"]
    add_open(
        full_project, [{"id": word, "problem": f"{word}?", "solution": "First this, then that."} for word in words]
    )
    server.script = extracting
    full_project.run()
    row = full_project.by_id()["sound"]
    assert (len(row["options"]), row["options"][row["answer_index"]]) == (10, "right sound")
    reasons = ["rejected the extracted answer 'right doubted'", "gave no verdict", "no single short answer"]
    for word, reason in zip(words[1:], reasons, strict=True):
        assert fates(full_project)[word][0] == "refused"
        assert reason in fates(full_project)[word][1]
    asked = {
        (call.model, "copied_answer" in call.prompt) for call in server.take_calls() if '"solution":' in call.prompt
    }
    assert asked == {("writer", False), ("judge", True)}
    assert full_project.run().model_calls == 0


def test_extraction_needs_a_judge_before_anything_is_spent(full_project, server):
    add_open(full_project, [{"problem": "sound?", "solution": "First this."}])
    del full_project.params["verify"]
    with pytest.raises(InputError, match="Set both `expand` and `verify`"):
        full_project.run()
    assert not server.calls


def test_an_extractor_that_never_answers_stops_the_run(full_project, server):
    add_open(full_project, [{"problem": f"{n}?", "solution": "First this."} for n in range(2)])
    server.script = lambda call: "{}" if '"solution":' in call.prompt else None
    with pytest.raises(BenchrefreshError, match="final_answer"):
        full_project.run()
