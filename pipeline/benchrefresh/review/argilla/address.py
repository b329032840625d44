"""Where Argilla is, how to sign in, and what the project is called there."""

import os
import re
import secrets
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, Field, ValidationError

from benchrefresh.common.errors import InputError
from benchrefresh.common.files import keep_from_git, write_bytes
from benchrefresh.common.hashing import digest
from benchrefresh.common.text import read_text
from benchrefresh.panel.project import ARGILLA

ARGILLA_NAME = "review/argilla-name.txt"
CREDENTIALS = f"{ARGILLA}/credentials.json"
OWNER = "owner"
_ALLOWED = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]*")


def argilla_name(root: Path, project_name: str) -> str:
    """In ASCII: the server takes any name, but its client then fails for every user of that server."""
    if (path := root / ARGILLA_NAME).exists():
        if not (name := read_text(path).text.strip()) or not re.fullmatch(r"[\w-]+", name):
            raise InputError(f"{path}: write one name, of letters, digits and dashes, or delete the file.")
        return name
    if _ALLOWED.fullmatch(plain := re.sub(r"[^\w-]+", "-", project_name)):
        return plain
    unaccented = unicodedata.normalize("NFKD", project_name).encode("ascii", "ignore").decode()
    return "-".join([*re.findall(r"[A-Za-z0-9]+", unaccented), digest(project_name)[:6]])


def keep_argilla_name(root: Path, name: str) -> None:
    write_bytes(root / ARGILLA_NAME, f"{name}\n".encode())


@dataclass(frozen=True)
class Address:
    url: str = field(repr=False)
    api_key: str = field(repr=False)
    hint: str = ""

    @property
    def shown(self) -> str:
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}".rstrip("/")


def new_secret() -> str:
    return secrets.token_hex(16)


class Credentials(BaseModel):
    format: Literal[1] = 1
    url: str = ""
    api_key: str = Field(default_factory=new_secret, repr=False)
    session_key: str = Field(default_factory=lambda: secrets.token_hex(32), repr=False)
    passwords: dict[str, str] = Field(default_factory=lambda: {OWNER: new_secret()}, repr=False)

    @classmethod
    def read(cls, root: Path) -> Self | None:
        path = root / CREDENTIALS
        try:
            return cls.model_validate_json(path.read_bytes()) if path.exists() else None
        except ValidationError:
            raise InputError(f"{path}: damaged, or from a newer benchrefresh. Delete it to get new ones.") from None

    def write(self, root: Path) -> None:
        path = root / CREDENTIALS
        path.parent.mkdir(parents=True, exist_ok=True)
        path.parent.chmod(0o700)
        keep_from_git(path.parent)  # whatever the project's own says
        draft = path.with_suffix(".tmp")
        draft.touch(mode=0o600)
        draft.write_text(self.model_dump_json(indent=2) + "\n")
        draft.replace(path)

    @property
    def address(self) -> Address:
        return Address(self.url, self.api_key, " (`benchrefresh review serve`)")


def find_argilla(root: Path) -> Address:
    """A key is only ever sent to the address that came with it."""
    url, key = (os.environ.get(name, "").strip() for name in ("ARGILLA_API_URL", "ARGILLA_API_KEY"))
    if url:
        if not url.startswith(("http://", "https://")):
            raise InputError("ARGILLA_API_URL must start with http:// or https://.")
        if not (key and key.isascii() and key.isprintable()):
            raise InputError("ARGILLA_API_URL is set, so set ARGILLA_API_KEY to an owner's API key too.")
        return Address(url.rstrip("/"), key)
    if credentials := Credentials.read(root):
        return credentials.address
    raise InputError(
        "there is no Argilla to use. Start one with `benchrefresh review serve`, or set ARGILLA_API_URL and "
        "ARGILLA_API_KEY. `benchrefresh review export` needs no server."
    )
