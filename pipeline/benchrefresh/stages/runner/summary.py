"""Where a project stands."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from benchrefresh.common.errors import InputError
from benchrefresh.common.hashing import file_digest
from benchrefresh.common.wording import counted, dollars
from benchrefresh.models.store.replies import Usage, open_store
from benchrefresh.panel.project import PRIVATE, RELEASE, REPLIES, Project
from benchrefresh.release.folder import MANIFEST, altered_files, last_whole, read_manifest
from benchrefresh.release.manifest import PilotRecord
from benchrefresh.release.publishing.versions import own_previous
from benchrefresh.stages import release
from benchrefresh.stages.runner.dvc_file import why_behind
from benchrefresh.stages.runner.run import STARTED, Runner

PLAIN_NAMES = {"previous": "previous version", "opinions": "reviewers' answers"}


@dataclass(frozen=True, kw_only=True)
class Summary:
    """What `run` and `status` return."""

    name: str
    release: Path | None  # None until a run has written one
    counts: Mapping[str, int]  # as in metrics.json
    warnings: tuple[str, ...]
    outdated: tuple[str, ...]  # why the release no longer matches the project
    stored_replies: int
    model_calls: int  # replies fetched by this run
    cost: float  # of those, in US dollars, as far as prices are known
    total_cost: float  # of every stored reply
    unpriced_replies: int  # stored replies that these costs leave out
    pilot: PilotRecord | None = None  # after a run with `limit`, whose `release` is the pilot's


def spend_text(usage: Usage) -> str:
    unpriced = f" ({usage.unpriced_calls:,} with no known price)" if usage.unpriced_calls else ""
    tokens = f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out"
    return f"{counted(usage.calls, 'reply', 'replies')}: {tokens}, {dollars(usage.cost)}{unpriced}"


def summarise(project: Project, this_run: Runner | None = None) -> Summary:
    runner = this_run or Runner(project)
    client = runner.client
    with open_store(project.root / REPLIES, read_only=True) as store:
        stored = store.usage()
    folder = runner.output(RELEASE)
    whole = last_whole(folder)
    manifest = read_manifest(whole) if (whole / MANIFEST).exists() or any(whole.glob("*.parquet")) else None
    outdated = []
    if manifest:
        outdated += [f"{name} was altered or removed" for name in altered_files(whole, manifest)]
        try:
            now, models = runner.stated_inputs(release.RELEASE), runner.models_now()
        except InputError as error:
            outdated.append(str(error))
        else:
            then, own = manifest.inputs, own_previous(project.root, project.params)
            if own and own.made_from == file_digest(whole / MANIFEST):  # this very release
                now["previous"] = then.get("previous")
            asked = runner.records.get("models") or {}
            outdated += [
                f"{name} has another server or other weights"
                for name in models
                if asked.get(name, models[name]) != models[name]
            ]
            outdated += [
                f"the {PLAIN_NAMES.get(name, name)} changed" for name in now | then if then.get(name) != now.get(name)
            ]
        if whole != folder or (not outdated and runner.records.get(release.RELEASE.name) == STARTED):
            outdated.append("the last run was stopped while it wrote the release")
    # The public side leaves out the warnings that count or name items.
    has_private = manifest and manifest.held_out and (runner.output(PRIVATE) / MANIFEST).exists()
    fuller = read_manifest(runner.output(PRIVATE)) if has_private else manifest
    behind = why_behind(project)
    return Summary(
        name=project.params.name,
        release=whole if manifest else None,
        counts=manifest.counts if manifest else {},
        warnings=(*(fuller.warnings if fuller else ()), *client.warnings, *filter(None, [behind])),
        outdated=tuple(outdated),
        stored_replies=stored.calls,
        model_calls=client.calls,
        cost=client.usage.cost,
        total_cost=stored.cost,
        unpriced_replies=stored.unpriced_calls,
    )
