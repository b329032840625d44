"""`diff`: finds the two releases that a user means, and compares them."""

import io
import json
import os
import subprocess
import tempfile
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from benchrefresh.common import telemetry
from benchrefresh.common.errors import InputError
from benchrefresh.common.settings.loading import load_settings
from benchrefresh.common.settings.params import Params
from benchrefresh.distractors.candidates import Refusal
from benchrefresh.panel.project import METRICS, PANELS, PARAMS, RELEASE
from benchrefresh.release.contents import ReleaseContents, open_release
from benchrefresh.release.deriving.derivation import DeriveRequest, derive
from benchrefresh.release.deriving.difference import Difference, difference
from benchrefresh.release.folder import MANIFEST, is_on_the_hub
from benchrefresh.release.manifest import PilotRecord
from benchrefresh.release.tables import NEW_ORIGINS, count_per_row, key_flags, option_counts, origin_flags

FORMAT_VERSION = 1


def _writer_figures(contents: ReleaseContents, pilot: PilotRecord | None) -> dict[str, Any] | None:
    """None stands for what the release does not record, or has too few items for."""
    manifest, full = contents.manifest, contents.full
    if not manifest.writer:
        return None
    written, guessed = manifest.checks.get("distractors", {}), manifest.checks.get("shortcut_gate", {}).get("after")
    judged = written | manifest.counts if manifest.judge else {}
    priced = pilot if pilot and any(spend.cost is not None for spend in pilot.spends) else None
    pull = pc.list_flatten(full["option_pull"]).fill_null(-1).to_numpy()
    shown, is_new = (pull >= 0) & ~key_flags(full), origin_flags(full, *NEW_ORIGINS)
    beside_new = np.repeat(count_per_row(full["options"], shown & is_new) > 0, option_counts(full))
    new, old = pull[shown & is_new], pull[shown & ~is_new & beside_new]
    return {
        "writer": manifest.writer,
        "prompt": manifest.inputs["settings"]["expand"].get("prompt"),
        "places": written.get("places"),  # for new options
        "filled": written.get("filled", manifest.counts["generated_options"]),
        "rejected": {why: count for why, count in written.get("refused", {}).items() if why != Refusal.WITHHELD},
        "withheld": judged.get("withheld_options"),  # generated options that the judge doubted
        "doubted_keys": judged.get("doubted_keys"),
        "doubted_options": judged.get("doubted_options"),
        "best_guess": guessed["accuracy"][guessed["best"]]["value"] if guessed else None,
        "chance": guessed["chance"] if guessed else None,
        "chosen": float((new > 0).mean()) if len(new) else None,  # by some member, of those that the panel was shown
        "pull": float(new.mean()) if len(new) else None,
        "source_pull": float(old.mean()) if len(old) else None,  # of the source's wrong options on the same items
        "cost": priced.cost if priced else None,
        "projected_cost": priced.projected_cost if priced else None,
    }


def _commit_named(revision: str) -> str | None:
    found = _git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
    return found.decode().strip() if found else None


def _file_at(commit: str, path: str) -> bytes | None:
    """`path` starts from the working folder."""
    return _git("cat-file", "blob", f"{commit}:./{path}")


def _fetch_folder(commit: str, path: str, into: Path) -> bool:
    """Writes `into / path` from git itself or from DVC. False if neither kept the folder at that commit."""
    if archive := _git("archive", "--format=zip", commit, "--", path):
        with zipfile.ZipFile(io.BytesIO(archive)) as files:
            files.extractall(into)
        return True
    if f"path: {path}".encode() not in (_file_at(commit, "dvc.lock") or b""):
        return False
    telemetry.switch_off()
    from dvc.api import DVCFileSystem  # type: ignore[import-untyped]
    from dvc.exceptions import DvcException  # type: ignore[import-untyped]

    top, prefix = (
        os.fsdecode(_git("rev-parse", flag) or b"").rstrip("\n") for flag in ("--show-toplevel", "--show-prefix")
    )
    try:
        DVCFileSystem(top, rev=commit, subrepos=True).get(f"/{prefix}{path}", str(into / path), recursive=True)
    except (DvcException, OSError):
        raise InputError(
            f"DVC has no copy of {path} at {commit[:10]}. Get it with `dvc fetch --all-commits`, or name panel files."
        ) from None
    return True


def _git(*arguments: str) -> bytes | None:
    try:
        result = subprocess.run(["git", *arguments], capture_output=True, check=False)
    except FileNotFoundError:
        return None
    return result.stdout if result.returncode == 0 else None


class ComparedRelease(NamedTuple):
    label: str
    contents: ReleaseContents
    warnings: Sequence[str] = ()
    pilot: PilotRecord | None = None

    def summary(self) -> dict[str, Any]:
        return {"label": self.label, **self.contents.overview(), "undecided": self.contents.full["hard"].null_count}


class Comparison(NamedTuple):
    before: ComparedRelease
    after: ComparedRelease
    difference: Difference
    warnings: list[str]

    @property
    def distractors(self) -> list[dict[str, Any] | None]:
        return [_writer_figures(side.contents, side.pilot) for side in (self.before, self.after)]

    def record(self) -> dict[str, Any]:
        sides = {"before": self.before.summary(), "after": self.after.summary()}
        written = dict(zip(sides, self.distractors, strict=True))
        return {
            "format": FORMAT_VERSION,
            **sides,
            **asdict(self.difference),
            "distractors": written if any(written.values()) else None,
            "warnings": self.warnings,
        }


def compare(first: str, second: str, release: Path | None = None) -> Comparison:
    """A panel file is applied to `release`, or else to the other side's release, or else to its project's."""
    named = {each: _release_named(each, release) for each in (first, second) if not Path(each).is_file()}
    other = None if release else next((each.contents for each in named.values()), None)
    before, after = (named.get(each) or _panel_named(Path(each), release, other) for each in (first, second))
    warnings = list(dict.fromkeys([*before.warnings, *after.warnings]))
    old, new = before.contents.lock, after.contents.lock
    if old.panel == new.panel and old.content_hash != new.content_hash:
        warnings.append(f"two different panels are both called `{new.panel}`.")
    found = difference(before.contents, after.contents)
    if len(found.items_added) == after.contents.full.num_rows:
        warnings.append("no `question_id` is in both releases, so they may be of different benchmarks.")
    elif before.pilot and after.pilot and (found.items_added or found.items_removed):
        warnings.append("the two pilots are not on the same items. Give both the same --limit.")
    return Comparison(before, after, found, warnings)


def _release_named(name: str, release: Path | None) -> ComparedRelease:
    folder = Path(name)
    if is_on_the_hub(name) and not _commit_named(name):
        return ComparedRelease(name, open_release(name))
    if name and folder.is_dir():
        inner = folder / RELEASE
        is_project = not (folder / MANIFEST).exists() and inner.is_dir()
        folder = inner if is_project else folder
        return ComparedRelease(name, ReleaseContents.read(folder), pilot=PilotRecord.read(folder))
    if not (commit := _commit_named(name)):
        raise InputError(f"`{name}` is not a release folder, a panel file or a git revision. Check the spelling.")
    with tempfile.TemporaryDirectory() as scratch:
        try:
            return _at_revision(name, commit, Path(scratch), release)
        except InputError as error:
            raise InputError(str(error).replace(f"{Path(scratch)}/", f"{name}:")) from None


def _at_revision(name: str, commit: str, scratch: Path, release: Path | None) -> ComparedRelease:
    if _fetch_folder(commit, RELEASE, scratch):
        contents = ReleaseContents.read(scratch / RELEASE)
        warnings = []
        with suppress(ValueError):
            if json.loads(_file_at(commit, METRICS) or b"") != contents.manifest.counts:
                warnings.append(
                    f"at {name}, {METRICS} is from another run than the release that was kept. After "
                    "`benchrefresh run`, it takes `dvc commit` to keep the release."
                )
        return ComparedRelease(name, contents, warnings)

    def copied(path: str) -> Path:
        if (content := _file_at(commit, path)) is None:
            raise InputError(f"revision {name} has neither {RELEASE} nor {path}. Run this in the project's folder.")
        (scratch / path).parent.mkdir(exist_ok=True)
        (scratch / path).write_bytes(content)
        return scratch / path

    panel = copied(f"{PANELS}/{load_settings(copied(PARAMS), Params).panel}.yaml")
    contents = derive(open_release(release or RELEASE), DeriveRequest(panel=panel, project=Path())).contents
    warning = f"revision {name} kept no release, so its panel file was applied to the present items and votes."
    return ComparedRelease(name, contents, [warning])


def _panel_named(file: Path, release: Path | None, other: ReleaseContents | None) -> ComparedRelease:
    if other is None:
        home = file.absolute().parent
        folder = release or (home.parent / RELEASE if home.name == PANELS else Path(RELEASE))
        if not release and not folder.is_dir():
            raise InputError(f"{file}: a panel needs votes, and there is no {folder}. Name a release with --release.")
        other = open_release(folder)
    derived = derive(other, DeriveRequest(panel=file))
    return ComparedRelease(str(file), derived.contents, derived.remarks)
