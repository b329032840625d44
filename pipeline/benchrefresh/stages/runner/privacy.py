"""Keeps held-out items out of git, and out of every DVC remote but the one named `private`.

Whatever a run reads or writes may quote them, except the public release and the settings.
"""

import re
import subprocess
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from benchrefresh.common.errors import InputError
from benchrefresh.common.files import replacing, write_bytes
from benchrefresh.common.hashing import digest
from benchrefresh.common.journal import KEYS, encrypt_lines, make_key
from benchrefresh.models.store.sharing import POINTERS, PRIVATE_REMOTE, share, track, under_dvc
from benchrefresh.panel import project as layout
from benchrefresh.panel.project import Project
from benchrefresh.review.decisions import SEEN, DecisionLine, read_decisions
from benchrefresh.sources.benchmark import source_path
from benchrefresh.sources.formats.files import source_files
from benchrefresh.sources.record import Record, private_ids, read_sides

START, END = "# Written by benchrefresh: what may hold held-out items\n", "# End of what benchrefresh writes\n"
_BLOCK = re.compile(f"{re.escape(START)}.*?{re.escape(END)}", re.DOTALL)
_OUTPUTS = (layout.WORK, layout.CACHE, layout.PRIVATE, layout.HOLDOUT, layout.KEPT, layout.EDITED, layout.PILOT)
_SHEETS = ("*.xlsx", "*.xls", "*.ods", "*.csv", "*.tsv", "/*.jsonl")  # review sheets, and what `-o` writes
_HARMLESS = ("README.md", "sample.jsonl")


def has_private(project: Project) -> bool:
    return bool(project.params.holdout or private_ids(project.root))


def has_private_remote(root: Path) -> bool:
    configs = [path for folder in (root.resolve(), *root.resolve().parents) for path in folder.glob(".dvc/config*")]
    return any(re.search(rf"""\[['"]?remote ['"]?{PRIVATE_REMOTE}['"]""", path.read_text()) for path in configs)


def protect(project: Project) -> None:
    """Call this before and after anything that writes items' text into the project."""
    root, is_private = project.root, has_private(project)
    _ignore(root, _patterns(project) if is_private else [f"/{layout.KEPT}", f"/{layout.EDITED}"])
    if not is_private:
        return
    _refuse_tracked(project)
    _redirect_pointers(project)
    decisions = read_decisions(root / layout.DECISIONS)  # first, as a copy that lacks the key must not make another
    make_key(root)
    sides = read_sides(root)
    public: dict[str, bool] = {}  # by content hash
    for number, entry in Record(root).entries.items():
        public |= {
            name: public.get(name, True) and sides.get(number, "private") != "private" for name in entry.wordings
        }
    bases = {each.content_hash: each.basis for each in decisions if each.basis}

    def is_public(line: Any) -> bool:
        basis = DecisionLine.model_validate(line).basis or bases.get(line["content_hash"])
        return bool(basis and public.get(basis.source.hash))

    encrypt_lines(root / layout.DECISIONS, is_public)
    for name in (layout.TASKS, layout.RESPONSES, Path(layout.DECISIONS).with_name(SEEN)):
        encrypt_lines(root / name)


def share_project(project: Project, *, inputs_too: bool = False) -> None:
    """Puts what was paid for where `git add` and `dvc push` find it. A DVC stage may not touch its own inputs."""
    root, is_private = project.root, has_private(project)
    if not under_dvc(root) or (is_private and not has_private_remote(root)):
        return
    share(root, root / layout.REPLIES, private=is_private)
    paths = [Path(layout.KEPT)]
    if is_private:
        paths += [Path(layout.PUBLISHED_PRIVATE), *(key.relative_to(root) for key in (root / KEYS).glob("*.key"))]
        paths += _inputs(project) if inputs_too else ()
    for path in paths:
        pointer = root / POINTERS / "data" / f"{'-'.join(path.parts).removeprefix('data-')}.dvc"
        files = [
            each for each in ((root / path).rglob("*") if (root / path).is_dir() else [root / path]) if each.is_file()
        ]
        if files and (not pointer.exists() or max(each.stat().st_mtime for each in files) > pointer.stat().st_mtime):
            track(root, root / path, pointer, private=is_private)
            if pointer.exists():
                pointer.touch()


def _inputs(project: Project) -> list[Path]:
    """The sources and recorded answers that lie in the project, from its folder."""
    given = [
        *(each.path for each in project.params.sources if each.path),
        *(each.answers for each in project.everyone.recorded),
    ]
    paths, root = [source_path(name, project.root).resolve() for name in given], project.root.resolve()
    for path in [each for each in paths if each.is_file() and each.is_relative_to(root)]:  # and the pictures beside it
        paths += {path.parent / file.relative_to(path.parent).parts[0] for file in source_files(path)}
    return sorted({path.relative_to(root) for path in paths if path.is_relative_to(root) and path != root})


def _patterns(project: Project) -> list[str]:
    folders = (layout.SOURCES, layout.ANSWERS)
    inputs = _inputs(project)
    elsewhere = [path for path in inputs if not any(map(path.is_relative_to, folders))]
    return [
        *(f"/{folder}/*" for folder in folders),
        *(f"!/{folder}/{name}" for folder in folders for name in _HARMLESS if Path(folder, name) not in inputs),
        *("/" + re.sub(r"([*?\[\\])", r"\\\1", path.as_posix()) for path in elsewhere),
        *(
            f"/{path}"
            for path in (*_OUTPUTS, "data/.private.*", Path(layout.REPLIES).parent.as_posix(), layout.ARGILLA)
        ),
        *_SHEETS,
        "!**/tables/*.csv",
    ]


def _ignore(root: Path, patterns: list[str]) -> None:
    """The block comes last, where no other line can undo it."""
    path = root / ".gitignore"
    own = _BLOCK.sub("", path.read_text(errors="surrogateescape")) if path.exists() else ""
    block = START + "".join(f"{pattern}\n" for pattern in patterns) + END
    if not (path.exists() and block in path.read_text(errors="surrogateescape")):
        write_bytes(path, (own.rstrip("\n") + "\n\n" + block).lstrip("\n").encode(errors="surrogateescape"))


def _refuse_tracked(project: Project) -> None:
    """Ignoring a file does nothing once git tracks it."""
    excluded = [f"--exclude={pattern}" for pattern in _patterns(project) if pattern not in _SHEETS]
    command = ["git", "ls-files", "-z", "--cached", "--ignored", *excluded]
    try:
        listed = subprocess.run(command, cwd=project.root, capture_output=True, check=False).stdout
    except FileNotFoundError:
        return
    names = [
        name
        for name in listed.decode(errors="replace").split("\0")
        if name and not name.endswith((".dvc", ".gitignore"))
    ]
    if names:
        raise InputError(
            f"git tracks {names[0]}, which may have held-out items. Take it out with `git rm --cached`, and likewise "
            "every other source and file of answers. If it was ever committed, it stays in git's history: keep that "
            "repository private, or start a new one."
        )


def _redirect_pointers(project: Project) -> None:
    """Those of `dvc add`, and those of replies that were shared before any item was held out."""
    root, yaml = project.root.resolve(), YAML()
    private = [
        root / str(path)
        for path in (*_inputs(project), *_OUTPUTS, Path(layout.REPLIES).parent, layout.SOURCES, layout.ANSWERS)
    ]
    wanted = {"remote": PRIVATE_REMOTE} if has_private_remote(root) else {"push": False}
    for pointer in {*root.glob("*.dvc"), *root.glob("*/*.dvc"), *root.glob("*/*/*.dvc")} if under_dvc(root) else ():
        content = yaml.load(pointer) if pointer.is_file() else None
        before = digest(content)
        for out in (content or {}).get("outs", ()):
            path = (pointer.parent / out["path"]).resolve()
            if any(path.is_relative_to(each) or each.is_relative_to(path) for each in private):
                out.pop("push", None)
                out.update(wanted)
        if digest(content) != before:
            with replacing(pointer) as file:
                yaml.dump(content, file)
