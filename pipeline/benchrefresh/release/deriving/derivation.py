"""Chooses the hard and the core subset again, from a release's stored votes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa
from pydantic import ValidationError

from benchrefresh import __version__
from benchrefresh.common.errors import InputError
from benchrefresh.common.hashing import digest
from benchrefresh.common.settings.loading import problems
from benchrefresh.common.settings.panel import Selection
from benchrefresh.common.wording import counted
from benchrefresh.models.names import role_notes
from benchrefresh.panel.members import models_of
from benchrefresh.panel.rules import fixed_rule, solve_rule
from benchrefresh.release.contents import ReleaseContents
from benchrefresh.release.deriving.panel_votes import PanelVotes, seated
from benchrefresh.release.deriving.reselection import reselected
from benchrefresh.release.folder import MANIFEST, read_manifest, recover
from benchrefresh.release.lock import Lock, changed_under_its_name, panel_changes
from benchrefresh.release.manifest import Derivation, PanelIdentity
from benchrefresh.release.selection import select, selection_notes
from benchrefresh.release.tables import among, recounted
from benchrefresh.release.totals import passed_over

if TYPE_CHECKING:
    from benchrefresh.models.client import Client
    from benchrefresh.scoring.answers.reading import Answers

HASH_IN_NAME = 8


@dataclass(frozen=True, kw_only=True)
class DeriveRequest:
    """What is to change. The panel file applies first, then the answers, the members and the threshold."""

    panel: Path | None = None
    project: Path | None = None  # which the panel file's paths start from, where its own place does not say
    answers: Sequence["Answers"] = ()
    only: Sequence[str] = ()
    without: Sequence[str] = ()
    rule: str | None = None
    max_correct: int | float | str | None = None
    max_correct_by_category: Mapping[str, int | float | str] = field(default_factory=dict)
    target_size: int | None = None

    @property
    def changes_more_than_the_panel(self) -> bool:
        others = (self.answers, self.only, self.without, self.rule, self.max_correct_by_category, self.target_size)
        return any(others) or self.max_correct is not None


class Derived(NamedTuple):
    parent: ReleaseContents
    contents: ReleaseContents
    remarks: list[str]  # for whoever asked; they do not go into the release


def read_parent(folder: Path, output: Path) -> ReleaseContents:
    """Also makes sure that the new release can be written, before anything is spent on it."""
    parent = ReleaseContents.read(folder)
    _check_output(folder, output)
    return parent


def derive(parent: ReleaseContents, request: DeriveRequest, client: "Client | None" = None) -> Derived:
    """With a client, the panel file's live members that the release lacks are asked."""
    panel_votes, selection, file = (
        PanelVotes.stored(parent, parent.members, parent.lock.sees),
        parent.lock.selection,
        None,
    )
    if request.panel or request.answers:
        # The readers of panel files and answers take a while to load.
        from benchrefresh.release.deriving import new_members

        if request.panel:
            file = new_members.from_panel_file(parent, request.panel, request.project, client)
            panel_votes, selection = file.panel_votes, file.panel
        for answers in request.answers:
            panel_votes = new_members.with_answers(panel_votes, parent, answers)
    lacking = file.lacking if file else []
    names = seated([*panel_votes.names, *(member.label for member in lacking)], request.only, request.without)
    panel_votes, selection, stop_early = (
        panel_votes.narrowed(names),
        _overridden(selection, request),
        parent.lock.stop_early,
    )
    if stop_early and (not fixed_rule(selection, len(names)) or "missing" in selection.unsolved):
        raise InputError(
            "this release was voted with `stop_early`, but IRT, a target size and `missing` in `unsolved` all need "
            "every vote. Give `max_correct`, or run the project again without `stop_early`."
        )
    if file and client and (lacking := [member for member in lacking if member.label in names]):
        solve_rule(selection, parent.matrix)  # a rule that is refused should cost nothing
        newcomers = file.panel.of([*lacking])
        panel_votes = PanelVotes.joined([panel_votes, new_members.asked(parent, newcomers, file.protocols, client)])
    observers, observed, remarks = parent.lock.observers, parent.observed, list(panel_votes.remarks)
    if file and file.panel.observers:
        found = new_members.observers_of(parent, file, client)
        added = recounted(found.votes, ()).append_column("role", pa.repeat("observers", found.votes.num_rows))
        observed = pa.concat_tables(
            [observed.filter(among(observed["role"], ["without_pictures"])), added.cast(observed.schema)]
        )
        observers, remarks = tuple(found.members), [*remarks, *found.remarks]
    votes = recounted(panel_votes.votes, selection.unsolved)
    chosen = select(parent.full, votes, parent.ledger, panel_votes.names, panel_votes.sees, selection)
    lock = replace(
        parent.lock,
        sees=panel_votes.sees,
        selection=selection,
        rule=chosen.rule,
        members=tuple(panel_votes.members),
        observers=tuple(each for each in observers if each.name not in panel_votes.names),
    )
    lineage = [*(parent.manifest.derived_from or ()), parent.lock.identity]
    lock = replace(lock, panel=_panel_name(lock, parent.lock, lineage, request, remarks))
    contents = reselected(
        parent, replace(parent, full=chosen.full, votes=votes, ledger=chosen.ledger, lock=lock, observed=observed)
    )
    official = parent.manifest.published or parent.manifest.derivation
    earlier = parent.manifest.derivation.changes if parent.manifest.derivation and not parent.manifest.published else []
    inputs = parent.manifest.inputs
    manifest = parent.manifest.changed(
        benchrefresh=__version__,
        published=None,
        previous=None if parent.manifest.published else parent.manifest.previous,
        derived_from=lineage,
        derivation=Derivation(
            version=official.version if official else None,
            provisional=parent.manifest.is_provisional,
            changes=[*earlier, *panel_changes(parent.lock, lock)],
        ),
        warnings=_warnings(parent, contents),
        inputs={
            **inputs,
            "settings": {**inputs["settings"], "panel": lock.panel},
            "panel": lock.content_hash,
            "answers": [*inputs["answers"], *(each for each in panel_votes.inputs if each not in inputs["answers"])],
            "release": digest(parent.manifest.files),
        },
    )
    return Derived(parent, replace(contents, manifest=manifest), remarks)


def _overridden(selection: Selection, request: DeriveRequest) -> Selection:
    given = selection.model_dump(include=set(Selection.model_fields))
    if request.max_correct is not None or request.target_size is not None:
        given |= {"max_correct": request.max_correct, "target_size": request.target_size, "max_correct_by_category": {}}
    given["max_correct_by_category"] |= request.max_correct_by_category
    try:
        return Selection.model_validate(given | {"rule": request.rule or selection.rule})
    except ValidationError as error:
        raise InputError("\n".join(problems(error))) from None


def _panel_name(
    lock: Lock, parent: Lock, lineage: Sequence[PanelIdentity], request: DeriveRequest, remarks: list[str]
) -> str:
    """A name that an earlier release gave to one panel never goes to another."""
    hashes = {each.name: each.content_hash for each in lineage}
    content, file = lock.content_hash, request.panel
    if file is None:
        known = next((name for name in hashes if hashes[name] == content), None)
        return known or f"{lineage[0].name}-{content[:HASH_IN_NAME]}"
    name = re.sub(r"[^\w.-]+", "-", file.stem).strip(".-") or "panel"
    renamed = f"{name}-{content[:HASH_IN_NAME]}"
    if request.changes_more_than_the_panel:
        return renamed
    if hashes.get(name, content) == content:
        return name
    problem = changed_under_its_name(parent, replace(lock, panel=name)) or f"another panel was released as `{name}`."
    remarks.append(f"{problem} The new release calls this one `{renamed}`; to name it yourself, rename {file}.")
    return renamed


def _warnings(parent: ReleaseContents, contents: ReleaseContents) -> list[str]:
    """The parent's, less those about its threshold or about members that have left."""
    before, now = _panel_notes(parent), _panel_notes(contents)
    return list(
        dict.fromkeys([*(note for note in parent.manifest.warnings if note in now or note not in before), *now])
    )


def _panel_notes(contents: ReleaseContents) -> list[str]:
    manifest, members = contents.manifest, contents.members
    return [
        *(note for member in members for note in member.notes),
        *selection_notes(contents.lock.selection, int(contents.is_hard.sum())),
        *_unexpanded_notes(int((passed_over(contents) & contents.is_hard).sum())),
        *role_notes(manifest.writer, manifest.judge, models_of(members)),
    ]


def _unexpanded_notes(count: int) -> list[str]:
    note = (
        f"{counted(count, 'hard item is', 'hard items are')} unexpanded, with only the source's options, since "
        "`expand.only: hard` passed over what an earlier panel found easy. Run the project with this panel: it "
        "pays to expand just those."
    )
    return [note] if count else []


def _check_output(folder: Path, output: Path) -> None:
    """The folder is replaced whole, so it may hold nothing but an earlier result of `derive`."""
    place, source = output.resolve(), folder.resolve()
    if place.is_relative_to(source) or Path.cwd().is_relative_to(place):
        held = "the release that is read" if place.is_relative_to(source) else "the working folder"
        raise InputError(f"{output}: writing there would replace or alter {held}. Name a new folder.")
    recover(output)
    if not output.exists() or (output.is_dir() and not any(output.iterdir())):
        return
    manifest = read_manifest(output) if (output / MANIFEST).is_file() else None
    if not manifest or not manifest.derived_from or manifest.published:
        raise InputError(f"{output}: already exists, and is not a result of `derive`. Name a new folder.")
    known = {MANIFEST, *manifest.files}
    for path in output.rglob("*"):
        is_litter = path.name == ".DS_Store" or path.parent.name == "__pycache__"
        if not (path.is_dir() or is_litter or path.relative_to(output).as_posix() in known):
            raise InputError(f"{path}: would be lost, as it is no part of a release. Move it, or name a new folder.")
