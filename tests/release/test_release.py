"""What a release holds beside its items: pull, the private side, the canary, the card and the paper's tables."""

import json
import shutil
from collections import Counter
from pathlib import Path
from unittest.mock import Mock

import datasets
import pyarrow.parquet as pq
import pytest
from huggingface_hub.errors import GatedRepoError

import benchrefresh
from benchrefresh import InputError
from benchrefresh.common.settings.loading import yaml_text
from benchrefresh.release.conformance.kit import Reference
from benchrefresh.release.contents import open_release
from helpers import read_csv, records, snapshot, write_jsonl
from measured_release import invoke
from panels import MODELS, answers_in, manifest, table, varied_project
from standin import solving

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def all_text(folder):
    """Every file's text, with compressed tables and escaped JSON read as a crawler would read them."""
    texts = []
    for name, content in snapshot(folder).items():
        if name.endswith(".parquet"):
            texts.append(json.dumps(pq.read_table(folder / name).to_pylist(), ensure_ascii=False))
        else:
            texts.append(content.decode())
    return "\n".join(texts)


@pytest.fixture(scope="module")
def voted(tmp_path_factory):
    project = varied_project(tmp_path_factory.mktemp("voted") / "project")
    project.run()
    return project


def test_pull_is_the_number_of_members_that_chose_each_option(voted, tmp_path):
    answers = answers_in(voted.root / "data/answers/votes.csv")
    benchrefresh.derive(voted.release, tmp_path / "fewer", without=["m1"])
    for folder, members in ((voted.release, MODELS), (tmp_path / "fewer", MODELS[1:])):
        for row in table(folder, "full"):
            chosen = Counter(answers[row["question_id"]][name] for name in members)
            assert row["option_pull"] == [chosen[letter] for letter in "ABCD"]


def test_an_option_that_no_member_was_shown_has_no_pull(full_project):
    full_project.panel["sees"] = "original"
    full_project.run()
    for row in full_project.rows("full"):
        assert [pull is None for pull in row["option_pull"]] == [each == "generated" for each in row["option_origins"]]
        assert sum(filter(None, row["option_pull"])) == 3


def test_replaced_options_still_count_as_the_sources(full_project):
    full_project.params["expand"]["replace_unpicked"] = True
    full_project.panel["sees"] = "original"
    assert full_project.run().counts["replaced_options"]
    assert list(read_csv(full_project.release / "tables/sets.csv")[-1].values()) == ["Source", "6", "4.0", "25.0"]
    opened = open_release(full_project.release)
    assert [list(each.original.texts) for each in opened.items] == [each["choices"] for each in records(6)]
    assert opened.manifest.shaped_by == opened.lock.names


def test_a_release_gives_back_its_items_its_source_and_its_votes(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "stored/format-1.zip", tmp_path)
    opened = open_release("data/release", tmp_path)
    stated = manifest(tmp_path / "data/release")
    assert opened.lock.content_hash == stated["panel"]["content_hash"]
    assert opened.manifest.record() == stated
    assert [each.content_hash for each in opened.items] == opened.full["content_hash"].to_pylist()
    assert [list(each.texts) for each in opened.source_items] == [each["choices"] for each in records(6)]
    assert (opened.source_items[0].key_text, opened.items[0].key_text) == ("right 0", "wrong 0 x")
    assert [each.corrected and each.settled for each in opened.items] == [True] + [False] * 5
    assert len(opened.cast_votes) == sum(map(sum, opened.full["option_pull"].to_pylist())) == 18


def test_a_source_with_no_filter_is_hard_with_no_vote_and_the_pages_say_so(project, server, tmp_path):
    fresh = [row | {"id": f"n{n}", "question": f"Is {n * 7919} fresh?"} for n, row in enumerate(records(9)[6:])]
    write_jsonl(project.root / "data/source/fresh.jsonl", fresh)
    project.params["sources"].append({"path": "data/source/fresh.jsonl", "filter": False})
    project.panel["max_correct"] = 0
    counts = project.run().counts
    assert (counts["hard"], counts["unfiltered"], counts["missing_votes"], counts["undecided"]) == (3, 3, 0, 0)
    assert not any("fresh" in call.prompt for call in server.calls)
    assert "hard with no vote" in project.by_id("ledger")["n0"]["reason"]
    assert "3 items from fresh.jsonl joined `hard` with no vote" in (project.release / "README.md").read_text()
    assert benchrefresh.derive(project.release, tmp_path / "new", max_correct=1)["hard"] == 9
    rows = read_csv(project.release / "tables/items_by_source.csv")
    assert [list(row.values()) for row in rows] == [
        ["items.jsonl", "6", "6", "0", "0"],
        ["fresh.jsonl", "3", "3", "3", "3"],
        ["All", "9", "9", "3", "3"],
    ]


def test_derive_says_when_hard_items_are_unexpanded(full_project, server, tmp_path):
    server.script = lambda call: f"Answer: {call.letter_of('right')}" if "weak-1" in call.model and easy(call) else None
    full_project.params["expand"]["only"] = "hard"
    full_project.panel["sees"] = "original"
    assert "unexpanded_hard" not in full_project.run().counts
    assert sorted(len(row["options"]) for row in full_project.rows("full")) == [4, 4, 10, 10, 10, 10]
    with pytest.warns(UserWarning, match="2 hard items are unexpanded"):
        benchrefresh.derive(full_project.release, tmp_path / "looser", max_correct=2)
    assert "2 of its items had no options added" in (tmp_path / "looser/README.md").read_text()
    benchrefresh.derive(tmp_path / "looser", tmp_path / "back", max_correct=1)
    assert not any("unexpanded" in note for note in manifest(tmp_path / "back")["warnings"])


def easy(call):
    return "number 0?" in call.prompt or "number 1?" in call.prompt


def test_nothing_of_a_held_out_item_is_in_any_published_file(server, tmp_path):
    project = varied_project(tmp_path / "project")
    rows = [json.loads(line) for line in (project.root / "data/source/items.jsonl").read_text().splitlines()]
    rows = [row | {"choices": [f"{text} trees" for text in row["choices"]]} for row in rows]
    repeats = [row | {"question_id": 100 + row["question_id"]} for row in rows[::2]]
    source = project.root / "data/source/split"
    write_jsonl(source / "test.jsonl", rows + repeats)
    write_jsonl(source / "dev.jsonl", [row | {"question_id": 200 + row["question_id"]} for row in rows[::7]])
    project.params |= {"sources": ["data/source/split"], "holdout": "30%", "canary": True}
    project.run()
    private = project.root / "data/private"
    before = {row["question_id"] for row in table(private, "full")}
    for row in (*table(private, "full")[:3], *project.rows("full")[:3]):
        project.decide(row, "edit_question", text=f"Now, which tree stands by room {row['question_id']}?")
    counts = project.run().counts
    benchrefresh.publish(project.release, version="v1", folder=tmp_path / "shelf", provisional=True)

    held = table(private, "full")
    assert {row["question_id"] for row in held} == before
    assert (counts["full"] + len(held), len(table(private, "errata")) >= 3) == (60, True)
    assert 12 <= len(held) <= 20
    published = all_text(tmp_path / "shelf/v1")
    for row in held:
        for text in (row["question"], rows[row["question_id"]]["question"], *row["options"]):
            assert text not in published
    assert all(row["question"] in published for row in project.rows("full"))
    with pytest.raises(InputError, match="held-out items"):
        benchrefresh.publish(private, version="v1", hub="lab/refresh", provisional=True)

    canary = manifest(project.release)["canary"]
    for folder in (tmp_path / "shelf/v1", private):
        assert {row["canary"] for row in table(folder, "full")} == {canary}
        for name in (
            "README.md",
            "votes.parquet",
            "panel.lock.yaml",
            "conformance/items.jsonl",
            "conformance/kit.json",
        ):
            assert canary.encode() in (folder / name).read_bytes()
        assert Reference.read(folder, None).cases


def test_a_project_with_a_holdout_has_a_pilot(project):
    project.params["holdout"] = "30%"
    assert project.run(limit=3).counts["full"] == 3


def test_the_card_has_the_maintainers_sections_and_no_warning_of_the_run(tmp_path):
    project = varied_project(tmp_path / "project")
    (project.root / "card").mkdir()
    (project.root / "card/1-about.md").write_bytes("## Über uns\r\n\r\nSee [us](https://example.org).".encode("utf-16"))
    (project.root / "card/citation.bib").write_text("@misc{ours, title={Ours}}\n")
    (project.root / "card/metadata.yaml").write_text("language: [en]")
    project.run()
    benchrefresh.derive(project.release, tmp_path / "new", target_size=1000)
    benchrefresh.publish(tmp_path / "new", version="v1", folder=tmp_path / "shelf", provisional=True)
    card, warnings = (tmp_path / "shelf/v1/README.md").read_text(), manifest(tmp_path / "new")["warnings"]
    assert "## Über uns\n\nSee [us](https://example.org).\n" in card
    assert "```bibtex\n@misc{ours, title={Ours}}\n```" in card
    assert "\nlanguage:\n  - en\nconfigs:" in card
    assert warnings
    assert not any(note[:25] in card for note in warnings)
    (project.root / "card/2-more.md").write_text("More.")
    assert benchrefresh.status(project.root).outdated


def test_a_run_keeps_the_files_that_it_did_not_write(project):
    project.run()
    mine = write_jsonl(project.release / "results/mine.jsonl", [1])
    project.panel["max_correct"] = 2
    project.run()
    assert mine.read_text() == "1\n"
    assert "results/mine.jsonl" not in manifest(project.release)["files"]


def test_the_papers_tables_agree_with_the_items(voted):
    rows = {row.pop("Category"): row for row in read_csv(voted.release / "tables/items_by_category.csv")}
    for part in ("full", "hard"):
        counts = Counter(row["category"] for row in voted.rows(part))
        assert {name: int(row[part.title()]) for name, row in rows.items()} == {**counts, "All": counts.total()}
    assert f"| law | 40 | {rows['law']['Hard']} |" in (voted.release / "tables/items_by_category.md").read_text()
    assert {row["Chance level (%)"] for row in read_csv(voted.release / "tables/sets.csv")} == {"25.0"}


def test_datasets_opens_the_validation_split_and_the_private_release_can_be_evaluated(
    full_project, server, tmp_path, monkeypatch
):
    source = full_project.root / "data/source/bench"
    write_jsonl(source / "test.jsonl", records(8))
    write_jsonl(source / "dev.jsonl", records(10)[8:])
    full_project.params |= {"sources": ["data/source/bench"], "holdout": "25%", "canary": True}
    full_project.params["verify"] = server.model("openai/judge")
    server.script = solving(lambda call: "It follows.")
    full_project.run()
    benchrefresh.derive(full_project.release, tmp_path / "new", max_correct=2)
    examples = datasets.load_dataset(str(tmp_path / "new"), split="validation")
    assert [row["cot_content"].endswith(f"({row['answer']}).") for row in examples] == [True, True]
    assert datasets.load_dataset(str(tmp_path / "new"), "hard")["test"].num_rows == 6

    private, published = full_project.root / "data/private", all_text(full_project.release)
    assert not any(text in published for row in table(private, "full") for text in (row["question"], *row["options"]))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "models.yaml").write_text(yaml_text({"members": [server.model("openai/strong-2")]}))
    server.take_calls()
    invoke("evaluate", private, "--models", "models.yaml")
    assert len(server.calls) == 2


def test_the_sources_validation_split_is_carried_with_its_solutions(project):
    source = project.root / "data/source/bench"
    write_jsonl(source / "test.jsonl", [row | {"year": 2001} for row in records(6)])
    write_jsonl(source / "validation.jsonl", [row | {"cot_content": "So (A)."} for row in records(8)[6:]])
    project.params["sources"] = ["data/source/bench"]
    project.run()
    assert list(datasets.load_dataset(str(project.release), split="validation")["cot_content"]) == ["So (A)."] * 2


def test_a_gated_release_says_how_to_get_access(monkeypatch):
    def refuse(*_, **__):
        raise GatedRepoError("403", response=Mock(headers={}))

    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)
    with pytest.raises(InputError, match=r"lab/quiz is gated\. Accept its terms"):
        open_release("lab/quiz@v1")
