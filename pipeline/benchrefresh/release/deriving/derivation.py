"""Chooses the hard and the core subset again, from a release's stored votes."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import ValidationError

from benchrefresh import __version__
from benchrefresh.common.errors import InputError
from benchrefresh.common.hashing import digest
from benchrefresh.common.items import Finding, Signals
from benchrefresh.common.settings.loading import problems
from benchrefresh.common.settings.panel import Selection
from benchrefresh.common.wording import counted, suggestion
from benchrefresh.models.notes import role_notes
from benchrefresh.panel.members import models_of, refuse_namesakes
from benchrefresh.panel.rules import fixed_rule, solve_rule
from benchrefresh.release.contents import ReleaseContents
from benchrefresh.release.core import choose_core, published_core
from benchrefresh.release.folder import MANIFEST, read_manifest, recover
from benchrefresh.release.lock import Lock, changed_under_its_name, panel_changes
from benchrefresh.release.manifest import Departure, Manifest, PanelIdentity
from benchrefresh.release.review_record import with_suspects
from benchrefresh.release.selection import PanelVotes, selection_notes, with_hard
from benchrefresh.release.tables import among, recounted, review_status, rows_of, with_column

if TYPE_CHECKING:
    from benchrefresh.common.settings.panel import LiveMember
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


def derive(parent: ReleaseContents, request: DeriveRequest, client: "Client | None" = None) -> Derived:
    """With a client, the panel file's live members that the release lacks are asked."""
    panel_votes, selection = PanelVotes(parent.members, parent.votes, parent.lock.sees), parent.lock.selection
    file, lacking = None, list["LiveMember"]()
    if request.panel or request.answers:
        from benchrefresh.release.deriving.new_members import PanelFile, with_answers  # slow to load

        if request.panel:
            file = PanelFile(request.panel, parent, request.project, client)
            (panel_votes, lacking), selection = file.members(panel_votes), file.panel
        for answers in request.answers:
            panel_votes = with_answers(panel_votes, parent, answers)
    names = _seated([*panel_votes.names, *(member.label for member in lacking)], request.only, request.without)
    panel_votes, selection = panel_votes.only(names), _overridden(selection, request)
    if parent.lock.stop_early and (not fixed_rule(selection, len(names)) or "missing" in selection.unsolved):
        raise InputError(
            "this release was voted with `stop_early`, but IRT, a target size and `missing` in `unsolved` all need "
            "every vote. Give `max_correct`, or run the project again without `stop_early`."
        )
    if file and (lacking := [member for member in lacking if member.label in names]):
        solve_rule(selection, parent.matrix)  # a rule that is refused should cost nothing
        panel_votes = PanelVotes.joined([panel_votes, file.asked(file.panel.of(lacking))], parent.votes.schema)
    observers, observed, remarks = parent.lock.observers, parent.observed, list(panel_votes.remarks)
    if file and file.panel.observers:
        found = file.observers()
        added = recounted(found.votes, ()).append_column("role", pa.repeat("observers", found.votes.num_rows))
        observed = pa.concat_tables([parent.observed_by("without_pictures"), added.cast(observed.schema)])
        observers, remarks = tuple(found.members), [*remarks, *found.remarks]
    panel_votes = replace(panel_votes, votes=recounted(panel_votes.votes, selection.unsolved))
    matrix = panel_votes.matrix(parent.full)
    lock = replace(
        parent.lock,
        sees=panel_votes.sees,
        selection=selection,
        rule=solve_rule(selection, matrix),
        members=tuple(panel_votes.members),
        observers=tuple(each for each in observers if each.name not in panel_votes.names),
    )
    lock = replace(lock, panel=_panel_name(lock, parent, request, remarks))
    contents = with_hard(replace(parent, votes=panel_votes.votes, lock=lock, observed=observed), matrix)
    contents = _with_core(parent, contents)
    return Derived(parent, replace(contents, manifest=_manifest(parent, contents, panel_votes.inputs)), remarks)


def _seated(names: Sequence[str], only: Collection[str], without: Collection[str]) -> list[str]:
    refuse_namesakes(names)
    for name in (*only, *without):
        if name not in names:
            raise InputError(f"the panel has no member `{name}`. {suggestion(name, names)}")
    kept = [name for name in names if name not in without and (name in only or not only)]
    if not kept:
        raise InputError("that would leave the panel with no member. Keep at least one.")
    return kept


def _overridden(selection: Selection, request: DeriveRequest) -> Selection:
    given = selection.model_dump(include=set(Selection.model_fields))
    if request.max_correct is not None or request.target_size is not None:
        given |= {"max_correct": request.max_correct, "target_size": request.target_size, "max_correct_by_category": {}}
    given["max_correct_by_category"] |= request.max_correct_by_category
    try:
        return Selection.model_validate(given | {"rule": request.rule or selection.rule})
    except ValidationError as error:
        raise InputError("\n".join(problems(error))) from None


def _lineage(parent: ReleaseContents) -> list[PanelIdentity]:
    return [*(parent.manifest.derived_from or ()), parent.lock.identity]


def _panel_name(lock: Lock, parent: ReleaseContents, request: DeriveRequest, remarks: list[str]) -> str:
    """A name that an earlier release gave to one panel never goes to another."""
    lineage = _lineage(parent)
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
    problem = (
        changed_under_its_name(parent.lock, replace(lock, panel=name)) or f"another panel was released as `{name}`."
    )
    remarks.append(f"{problem} The new release calls this one `{renamed}`; to name it yourself, rename {file}.")
    return renamed


def _with_core(parent: ReleaseContents, contents: ReleaseContents) -> ReleaseContents:
    """Brings the flags and the core subset into line with the new votes, lock and `hard`."""
    same_votes = [each.identity() for each in parent.members] == [each.identity() for each in contents.members]
    if not (same_votes and parent.has_core):
        contents = _audited(contents)
    elif contents.full["hard"].equals(parent.full["hard"]):
        return contents  # its core may have been chosen beside held-out items, which are not here to choose it again
    full, audit, observed = contents.full, contents.audit, contents.observed
    if not parent.has_core:
        from benchrefresh.distractors.shortcuts.guessers import OptionScores
        from benchrefresh.sources.options.arrangement import stands_alone

        full = with_column(full, "stands_alone", pa.array(list(map(stands_alone, contents.items))))
        scores = pa.array(list(map(OptionScores(contents.items).of, contents.items)), audit["blind_scores"].type)
        audit = with_column(audit, "blind_scores", scores.take(pc.index_in(audit["source_id"], full["source_id"])))
    # What was published holds for as long as an item's votes do.
    stands = published_core(contents, parent.full)
    if not parent.manifest.published:
        stands = pc.if_else(stands.is_valid(), audit["published_core"], None)
    now_members = pc.and_(among(observed["member"], contents.lock.names), among(observed["role"], ["observers"]))
    audit, observed = with_column(audit, "published_core", stands), observed.filter(pc.invert(now_members))
    contents = replace(contents, full=full, audit=audit, observed=observed)
    return replace(contents, full=choose_core(contents)[0])


def _audited(contents: ReleaseContents) -> ReleaseContents:
    """An item that is not released has no votes, and keeps its row."""
    from benchrefresh.review.audit.ranking import Review, audit

    items, rows = contents.items, list(rows_of(contents.audit, "source_id", "faulty", "prior"))
    findings = [Finding(**row) for row in contents.findings.filter(contents.findings["needs_review"]).to_pylist()]
    decided = [row for row in rows if row[1] is not None]
    source = {item.source_id: item for item in contents.source_items} if decided else {}
    reviews = [
        Review(source[name], faulty, None if prior is None else Signals(prior))
        for name, faulty, prior in decided
        if name in source
    ]
    suspects = audit(items, contents.matrix, findings, reviews)
    # The prior of a decided item is what the audit knew when it went to review.
    now = {each.source_id: each.signals.prior for each in suspects}
    priors = pa.array([now.get(name, prior) if faulty is None else prior for name, faulty, prior in rows], pa.float64())
    pending = {each.source_id for each in suspects if each.flagged}
    statuses = pa.array([review_status(item, pending) for item in items], pa.string())
    return replace(
        contents,
        full=with_column(contents.full, "review_status", statuses),
        audit=with_suspects(with_column(contents.audit, "prior", priors), suspects),
    )


def _manifest(parent: ReleaseContents, contents: ReleaseContents, answers: Sequence[object]) -> Manifest:
    old, lock = parent.manifest, contents.lock
    official, inputs = old.published or old.derivation, old.inputs
    earlier = old.derivation.changes if old.derivation and not old.published else []
    # The parent's warnings stay, less those about its threshold or about members that have left.
    before, now = _panel_notes(parent), _panel_notes(contents)
    return old.changed(
        benchrefresh=__version__,
        published=None,
        previous=None if old.published else old.previous,
        derived_from=_lineage(parent),
        derivation=Departure(
            version=official.version if official else None,
            provisional=old.is_provisional,
            changes=[*earlier, *panel_changes(parent.lock, lock)],
        ),
        warnings=list(dict.fromkeys([*(note for note in old.warnings if note in now or note not in before), *now])),
        inputs={
            **inputs,
            "settings": {**inputs["settings"], "panel": lock.panel},
            "panel": lock.content_hash,
            "answers": [*inputs["answers"], *(each for each in answers if each not in inputs["answers"])],
            "release": digest(old.files),
        },
    )


def _panel_notes(contents: ReleaseContents) -> list[str]:
    notes = [note for member in contents.members for note in member.notes]
    notes += selection_notes(contents.lock.selection, int(contents.is_hard.sum()))
    if count := contents.unexpanded_hard:
        notes.append(
            f"{counted(count, 'hard item is', 'hard items are')} unexpanded, with only the source's options, since "
            "`expand.only: hard` passed over what an earlier panel found easy. Run the project with this panel: it "
            "pays to expand just those."
        )
    return notes + role_notes(contents.manifest.writer, contents.manifest.judge, models_of(contents.members))


def check_output(folder: Path, output: Path) -> None:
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
    known = {MANIFEST, ".gitignore", *manifest.files}
    for path in output.rglob("*"):
        is_litter = path.name == ".DS_Store" or path.parent.name == "__pycache__"
        if not (path.is_dir() or is_litter or path.relative_to(output).as_posix() in known):
            raise InputError(f"{path}: would be lost, as it is no part of a release. Move it, or name a new folder.")
