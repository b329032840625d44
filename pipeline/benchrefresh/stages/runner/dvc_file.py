"""Writes dvc.yaml from the stages' declarations, and notices where a project's own is behind them."""

from collections.abc import Iterator, Mapping
from functools import cache
from importlib.resources import as_file, files
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from benchrefresh.common.errors import InputError
from benchrefresh.common.files import replacing, write_bytes
from benchrefresh.common.settings.loading import load_settings, read_yaml, yaml_text
from benchrefresh.common.settings.panel import Panel
from benchrefresh.common.settings.params import Params
from benchrefresh.distractors.prompts import PROMPTS
from benchrefresh.models.store.sharing import PRIVATE_REMOTE
from benchrefresh.panel import project
from benchrefresh.panel.project import METRICS, PANELS, PARAMS, PRIVATE, RELEASE, WORK, Project
from benchrefresh.release.publishing.versions import VERSIONS
from benchrefresh.sources.benchmark import source_path
from benchrefresh.sources.record import SIDES
from benchrefresh.stages.inputs import PANEL, VOTERS
from benchrefresh.stages.runner.privacy import has_private, has_private_remote
from benchrefresh.stages.runner.run import STAGES
from benchrefresh.stages.stage import Stage

DVC_FILE = "dvc.yaml"
HEADER = "# The same stages as `benchrefresh run`. `benchrefresh update-dvc` brings this file up to date.\n"
PANEL_FILE = f"{PANELS}/${{panel}}.yaml"
COMMAND = "benchrefresh stage "

Entry = dict[str, Any]


def dvc_yaml(project: Project) -> str:
    return HEADER + yaml_text({"stages": _entries(project)}).replace(": null\n", ":\n")


def why_behind(project: Project) -> str | None:
    """A sentence if `dvc repro` would miss a change."""
    try:
        present = _read(project.root / DVC_FILE)["stages"]
        gaps = [*_gaps(project, present)]
        if gaps and not any((folder / ".dvc").is_dir() for folder in (project.root, *project.root.resolve().parents)):
            # Where DVC is not in use, only a file from an older version is worth a word.
            in_any_project = {*_gaps(templated(project.root), present)}
            gaps = [gap for gap in gaps if gap in in_any_project]
    except (InputError, LookupError, TypeError, AttributeError):
        return None  # DVC says what is wrong with its own file
    mend = "Update it with `benchrefresh update-dvc`."
    return f"{DVC_FILE} is behind: {gaps[0].replace('${panel}', project.params.panel)}. {mend}" if gaps else None


def templated(root: Path) -> Project:
    """A project with the settings that a new one starts with."""
    with as_file(files("benchrefresh") / "template") as folder:
        params, panel = load_settings(folder / "params.yaml", Params), load_settings(folder / "panel.yaml", Panel)
    return Project(root, params, panel, {})


def update_dvc_file(project: Project) -> None:
    """Keeps the user's own stages, comments, and added dependencies that still exist."""
    path = project.root / DVC_FILE
    if not path.exists():
        path.write_text(dvc_yaml(project), encoding="utf-8")
        return
    yaml = YAML()
    content = _read(path, yaml)
    present, wanted = content.setdefault("stages", {}), _entries(project)
    for name in [name for name, entry in present.items() if name not in wanted and entry.get("cmd") == COMMAND + name]:
        del present[name]
    for place, (name, entry) in enumerate(wanted.items()):
        old = present.get(name) or {}
        added = [dep for dep in old.get("deps", ()) if dep not in entry["deps"] and not str(dep).startswith(WORK)]
        entry["deps"] += [dep for dep in added if "${" in str(dep) or (project.root / dep).exists()]
        own = {key: value for key, value in old.items() if key not in ("deps", "params", "outs", "metrics")}
        present.insert(place, name, entry | own)
    yaml.indent(mapping=2, sequence=4, offset=2)
    with replacing(path) as file:
        yaml.dump(content, file)


def hide_private_outputs(project: Project) -> None:
    """Updates a dvc.yaml by which `dvc push` would send held-out items to another remote than theirs."""
    if (project.root / DVC_FILE).exists() and has_private(project):
        present = _read(project.root / DVC_FILE).get("stages", {})
        if any(present.get(name, {}).get("outs") != entry["outs"] for name, entry in _entries(project).items()):
            update_dvc_file(project)


def _read(path: Path, yaml: YAML | None = None) -> Any:
    """With `yaml`, it keeps the comments, for writing it back."""
    try:
        content = yaml.load(path) if yaml else read_yaml(path.read_bytes())
    except (OSError, YAMLError):
        content = None
    if not isinstance(content, dict) or not isinstance(content.get("stages", {}), dict):
        raise InputError(f"{path}: not a file of DVC stages. Correct it, or delete it to have a new one written.")
    return content


def _entries(project: Project) -> dict[str, Entry]:
    hidden: dict[str, object] = {}  # the flags of an output that may hold private items
    if has_private(project):
        hidden = {"remote": PRIVATE_REMOTE} if has_private_remote(project.root) else {"cache": False}
    return {stage.name: _entry(stage, project, hidden) for stage in STAGES if stage.used(project.params)}


def _entry(stage: Stage[Any], project: Project, hidden: dict[str, object]) -> Entry:
    # A whole file is named where keys are optional, since DVC fails on a listed key that is absent.
    params: list[dict[str, None]] = [{PARAMS: None}] if stage.params else []
    if PANEL in stage.reads or VOTERS in stage.reads:
        params.append({PANEL_FILE: None})
    earlier = [f"{WORK}/{each.name}" for each in stage.after if each.used(project.params)]
    paths = [path for each in stage.reads for path in each.paths(project)]
    unwritten = (METRICS,) if hidden else (METRICS, PRIVATE)
    # DVC deletes other outputs before a stage runs; the last good release must outlive a failure.
    outs: dict[str, dict[str, object]] = {f"{WORK}/{stage.name}": {}}
    outs |= {path: {"persist": True} for path in stage.writes if path not in unwritten}
    outs = {path: flags if path == RELEASE else flags | hidden for path, flags in outs.items()}
    entry = {
        "cmd": COMMAND + stage.name,
        "deps": [*dict.fromkeys([*earlier, *paths])],
        "params": params,
        "outs": [{path: flags} if flags else path for path, flags in outs.items()],
        "metrics": [{METRICS: {"cache": False, "persist": True}}] * (METRICS in stage.writes),
    }
    return {key: value for key, value in entry.items() if value}


def _gaps(project: Project, present: Mapping[str, Entry]) -> Iterator[str]:
    @cache
    def with_parents(dep: object) -> list[Path]:
        path = source_path(str(dep), project.root).resolve()
        return [path, *path.parents]

    wanted = _entries(project)
    for name, entry in wanted.items():
        if name not in present:
            yield f"it lacks the stage `{name}`"
            continue
        watched = {with_parents(dep)[0] for dep in present[name].get("deps", ())}
        missed = [dep for dep in entry["deps"] if watched.isdisjoint(with_parents(dep))]
        params = present[name].get("params", ())
        for each in entry.get("params", ()):
            missed += [] if each in params else [*each]
        if missed:
            yield f"`{name}` would not notice edits to {missed[0]}"
        if unlisted := _paths(entry["outs"]) - _paths(present[name].get("outs", ())):
            yield f"DVC does not keep {min(unlisted)}"


def _paths(outs: list[Any]) -> set[str]:
    return {str(path) for out in outs for path in (out if isinstance(out, Mapping) else [out])}


# Template names avoid the real ones where git, DVC or a build would act on those.
TEMPLATES = {
    project.PARAMS: "params.yaml",
    f"{project.PANELS}/v1.yaml": "panel.yaml",
    f"{project.SOURCES}/sample.jsonl": "sample.jsonl",
    f"{project.SOURCES}/README.md": "source.md",
    f"{project.ANSWERS}/README.md": "answers.md",
    f"{PROMPTS}/README.md": "prompts.md",
    f"{project.OWN_PROTOCOLS}/README.md": "protocols.md",
    ".gitignore": "gitignore",
    ".gitattributes": "gitattributes",
}


def create_project(root: Path) -> None:
    templates = files("benchrefresh") / "template"
    content = {path: (templates / name).read_bytes() for path, name in TEMPLATES.items()}
    content[project.DECISIONS] = b""
    if root.exists() and not root.is_dir():
        raise InputError(f"{root} is a file. Name a folder.")
    for path in (project.PARAMS, DVC_FILE):
        if (root / path).exists():
            raise InputError(f"{root / path} already exists, so nothing was written. Name a new folder.")
    content |= dict.fromkeys((SIDES, VERSIONS), b"")  # so that dvc.yaml can name them
    for path, text in content.items():
        if not (root / path).exists():
            write_bytes(root / path, text)
        elif path.startswith(".git"):
            with (root / path).open("ab") as file:
                file.write(b"\n" + text)
    write_bytes(root / DVC_FILE, dvc_yaml(templated(root)).encode())
