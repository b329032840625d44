"""Which code made a result."""

import json
import subprocess
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

from benchrefresh import __version__


@cache
def implementation() -> dict[str, str | None]:
    return {"name": "benchrefresh", "version": __version__, "commit": _checked_out() or _installed_from()}


def _checked_out() -> str | None:
    def git(*arguments: str) -> str:
        package = Path(__file__).parent.parent
        command = ["git", "--no-optional-locks", *arguments]
        return subprocess.run(command, cwd=package, capture_output=True, text=True, check=True, timeout=10).stdout

    with suppress(OSError, subprocess.SubprocessError):
        # A virtual environment inside the user's own repository is not tracked by it.
        git("ls-files", "--error-unmatch", "__init__.py")
        return git("rev-parse", "HEAD").strip() + ("-modified" if git("status", "--porcelain", ".") else "")
    return None


def _installed_from() -> str | None:
    with suppress(PackageNotFoundError, ValueError, LookupError):
        return str(json.loads(distribution("benchrefresh").read_text("direct_url.json") or "")["vcs_info"]["commit_id"])
    return None
