"""The inputs that a stage can declare."""

from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchrefresh.common.hashing import digest, file_digest, tree_digest
from benchrefresh.common.items import Decision
from benchrefresh.common.settings.panel import Panel, Selection
from benchrefresh.common.settings.params import manifest_form
from benchrefresh.distractors import prompts
from benchrefresh.panel import project as layout
from benchrefresh.panel.project import Project
from benchrefresh.release.manifest import file_inputs
from benchrefresh.review.decisions import read_decisions
from benchrefresh.scoring.protocols.members import protocol_of
from benchrefresh.sources.benchmark import source_path
from benchrefresh.sources.formats.files import data_files, source_files, telling_name
from benchrefresh.sources.record import ANSWERED, ITEMS, SIDES
from benchrefresh.stages.stage import Input


def voting_keys(project: Project) -> Collection[str]:
    """With `stop_early`, the threshold decides who is asked what."""
    return Panel.model_fields.keys() - (() if project.panel.stop_early else Selection.model_fields)


def _source_files(project: Project) -> object:
    """The pictures and the files of labels that lie beside the data."""
    paths = [source_path(source.path, project.root) for source in project.params.sources if source.path]
    beside = [[file_digest(file) for file in sorted({*source_files(path)} - {*data_files(path)})] for path in paths]
    return digest(beside) if any(beside) else None


def _sources(project: Project) -> list[dict[str, Any]]:
    return [
        (
            file_inputs(source_path(source.path, project.root)) | {"name": telling_name(source.path)}
            if source.path
            else {}
        )
        | manifest_form(source, without={"path"}, exclude_none=True)
        for source in project.params.sources
    ]


def _answers(project: Project) -> list[dict[str, Any]]:
    return [file_inputs(source_path(member.answers, project.root)) for member in project.everyone.recorded]


def _panel(project: Project) -> str:
    panel = project.panel
    lists = {key: value for key, value in panel if isinstance(value, list) and value and value[0] in panel.entries}
    entries = {key: [manifest_form(each, without={"answers"}) for each in value] for key, value in lists.items()}
    return digest([manifest_form(panel, without={*lists}), entries.pop("members"), *entries.items()])


def _protocols(project: Project) -> dict[str, str]:
    panel = project.panel
    return {name: protocol.hash for name, protocol in project.panel_protocols.items()} | {
        f"member {member.label}": protocol_of(panel, member, project.protocols).hash for member in project.everyone.live
    }


def _decisions(project: Project) -> str:
    return digest([decision.id for decision in decisions_of(project)])


def decisions_of(project: Project) -> list[Decision]:
    return read_decisions(project.root / layout.DECISIONS)


def _decisions_with_bases(project: Project) -> str:
    return digest([replace(decision, where="") for decision in decisions_of(project)])


def _opinions(project: Project) -> str | None:
    """Each reviewer's own answers, from which the decisions were agreed."""
    return tree_digest(project.root / layout.RESPONSES)


def _files_in(folder: str, pattern: str) -> Callable[[Project], dict[str, str]]:
    return lambda project: {path.name: file_digest(path) for path in sorted((project.root / folder).glob(pattern))}


def if_there(path: str) -> Callable[[Project], list[str]]:
    """DVC fails on a dependency that is absent."""
    return lambda project: [path] * (project.root / path).exists()


def _weights(project: Project) -> list[str]:
    return [model.model_name for model in project.models if model.is_local and model.model_name.startswith((".", "/"))]


def _held_in(folder: str, paths: Callable[[Project], list[str]]) -> Callable[[Project], list[str]]:
    return lambda project: [folder, *(path for path in paths(project) if not Path(path).is_relative_to(folder))]


SOURCES = Input(
    "sources", _sources, _held_in(layout.SOURCES, lambda it: [each.path for each in it.params.sources if each.path])
)
BESIDE_SOURCES = Input("pictures and labels", _source_files)
ANSWERS = Input(
    "answers", _answers, _held_in(layout.ANSWERS, lambda it: [each.answers for each in it.everyone.recorded])
)
DECISIONS = Input("decisions", _decisions, lambda _: [layout.DECISIONS], key=_decisions_with_bases)
OPINIONS = Input("opinions", _opinions, if_there(layout.RESPONSES))
RECORDED_ITEMS = Input("items", lambda it: tree_digest(it.root / ITEMS), in_manifest=False, grows=True)
RECORDED_SIDES = Input("sides", lambda it: tree_digest(it.root / SIDES), if_there(SIDES), in_manifest=False, grows=True)
RECORDED_ANSWERS = Input("answered", lambda it: tree_digest(it.root / ANSWERED), in_manifest=False, grows=True)
PROMPTS = Input("prompts", _files_in(prompts.PROMPTS, "*.txt"), lambda _: [prompts.PROMPTS])
PROTOCOLS = Input("protocols", _protocols, lambda _: [layout.OWN_PROTOCOLS])
PANEL = Input("panel", _panel)
# The panel without its selection rule, so that a new threshold does not repeat the vote.
VOTERS = Input("voters", lambda it: it.panel.model_dump(include={*voting_keys(it)}), in_manifest=False)
# A stored reply never changes. The key of a stage that reads replies has the servers and weights that they come from.
REPLIES = Input("replies", lambda _: None, _weights, in_manifest=False)
