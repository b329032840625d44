"""The inputs that a stage can declare."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from benchrefresh.common.hashing import digest, file_digest, tree_digest
from benchrefresh.common.settings.panel import Panel, Selection
from benchrefresh.common.settings.params import stated
from benchrefresh.distractors import prompts
from benchrefresh.panel import project as layout
from benchrefresh.panel.project import Project
from benchrefresh.release.manifest import file_inputs
from benchrefresh.review.decisions import read_decisions
from benchrefresh.scoring.protocols.members import protocol_of
from benchrefresh.sources.benchmark import source_path
from benchrefresh.stages.stage import Input

WHO_VOTES = ("sees", "protocol", "members")


def voting_keys(project: Project) -> Collection[str]:
    """With `stop_early`, the threshold decides who is asked what."""
    return Panel.model_fields.keys() - (() if project.panel.stop_early else Selection.model_fields)


def _sources(project: Project) -> list[dict[str, Any]]:
    return [
        (file_inputs(source_path(source.path, project.root)) if source.path else {})
        | stated(source, without={"path"}, exclude_none=True)
        for source in project.params.sources
    ]


def _answers(project: Project) -> list[dict[str, Any]]:
    return [file_inputs(source_path(member.answers, project.root)) for member in project.panel.recorded]


def _panel(project: Project) -> str:
    members = [stated(member, without={"answers"}) for member in project.panel.members]
    return digest([stated(project.panel, without={"members"}), members])


def _protocols(project: Project) -> dict[str, str]:
    panel = project.panel
    return {name: protocol.hash for name, protocol in project.panel_protocols.items()} | {
        f"member {member.label}": protocol_of(panel, member, project.protocols).hash for member in panel.live
    }


def _decisions(project: Project) -> str:
    return digest([decision.id for decision in read_decisions(project.root / layout.DECISIONS)])


def _opinions(project: Project) -> str | None:
    """Each reviewer's own answers, from which the decisions were agreed."""
    return tree_digest(project.root / layout.RESPONSES)


def _files_in(folder: str, pattern: str) -> Callable[[Project], dict[str, str]]:
    return lambda project: {path.name: file_digest(path) for path in sorted((project.root / folder).glob(pattern))}


def _held_in(folder: str, paths: Callable[[Project], list[str]]) -> Callable[[Project], list[str]]:
    return lambda project: [folder, *(path for path in paths(project) if not Path(path).is_relative_to(folder))]


SOURCES = Input(
    "sources", _sources, _held_in(layout.SOURCES, lambda it: [each.path for each in it.params.sources if each.path])
)
ANSWERS = Input("answers", _answers, _held_in(layout.ANSWERS, lambda it: [each.answers for each in it.panel.recorded]))
DECISIONS = Input(
    "decisions", _decisions, lambda _: [layout.DECISIONS], (layout.DECISIONS, layout.TASKS, "review/seen.jsonl")
)
OPINIONS = Input("opinions", _opinions, lambda it: [layout.RESPONSES] * (it.root / layout.RESPONSES).exists())
PROMPTS = Input("prompts", _files_in(prompts.PROMPTS, "*.txt"), lambda _: [prompts.PROMPTS])
PROTOCOLS = Input("protocols", _protocols, lambda _: [layout.OWN_PROTOCOLS])
PANEL = Input("panel", _panel)
# The panel without its selection rule, so that a new threshold does not repeat the vote.
VOTERS = Input("voters", lambda it: it.panel.model_dump(include={*voting_keys(it)}), in_manifest=False)
# A stored reply never changes, so only a store that was changed from outside makes a stage run again.
REPLIES = Input("replies", lambda _: None, in_manifest=False)
