"""Where Argilla is, how to sign in, and its REST interface. A call that fails halfway can simply be repeated."""

import os
import re
import secrets
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import urlsplit

import httpx
from pydantic import BaseModel, Field, ValidationError

from benchrefresh.common.errors import BenchrefreshError, InputError
from benchrefresh.common.files import keep_from_git, write_bytes
from benchrefresh.common.hashing import digest
from benchrefresh.common.text import read_text
from benchrefresh.panel.project import ARGILLA

ARGILLA_NAME = "review/argilla-name.txt"
CREDENTIALS = f"{ARGILLA}/credentials.json"
OWNER = "owner"
_ALLOWED = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]*")
RECORDS_SENT, RECORDS_FETCHED = 100, 1000
TIMEOUT_SECONDS = 120

Json = dict[str, Any]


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


@contextmanager
def connected(address: Address) -> Iterator["Server"]:
    import argilla as rg  # which takes seconds
    from argilla._exceptions import ArgillaCredentialsError
    from argilla._exceptions._base import ArgillaError

    try:
        with warnings.catch_warnings(action="ignore"):
            client = rg.Argilla(address.url, address.api_key, timeout=TIMEOUT_SECONDS, retries=1)
            with closing(client.http_client):
                yield Server(client, address)
    except (ArgillaError, httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        status = error.response.status_code if isinstance(error, httpx.HTTPStatusError) else None
        status = status or getattr(error, "status_code", None)
        if isinstance(error, ArgillaCredentialsError) or status in (401, 403):
            raise InputError(f"Argilla at {address.shown} refused the API key. Use the key of an owner.") from None
        # The error's own words are left out: they can hold the address, with any password in it.
        raise BenchrefreshError(
            f"Argilla at {address.shown} failed ({f'HTTP {status}' if status else type(error).__name__}). Nothing is "
            f"lost: check that it is running{address.hint}, and repeat the command."
        ) from None


class Server:
    def __init__(self, client: Any, address: Address) -> None:
        self._client = client
        self.address = address

    def users(self) -> dict[str, str]:
        """Their names, by id."""
        return {user["id"]: user["username"] for user in self.items("/users")}

    def add_reviewer(self, workspace_name: str, name: str, password: str) -> None:
        workspace = self._workspace(workspace_name)
        user = next((each for each in self.items("/users") if each["username"] == name), None) or self.call(
            "POST", "/users", json={"username": name, "first_name": name, "password": password, "role": "annotator"}
        )
        if user["id"] not in {each["id"] for each in self.items(f"/workspaces/{workspace['id']}/users")}:
            self.call("POST", f"/workspaces/{workspace['id']}/users", json={"user_id": user["id"]})

    def dataset(self, workspace_name: str, name: str) -> Json | None:
        workspace = self._find_workspace(workspace_name)
        datasets = self.items("/me/datasets", params={"workspace_id": workspace["id"]}) if workspace else []
        return next((each for each in datasets if each["name"] == name), None)

    def create_dataset(self, workspace_name: str, name: str, settings: Any) -> Json | None:
        import argilla as rg

        self._workspace(workspace_name)
        rg.Dataset(name, workspace_name, settings, client=self._client).create()
        return self.dataset(workspace_name, name)

    def records(self, dataset: Json) -> list[Json]:
        """Through REST, since the SDK hides which responses are drafts and discards."""
        found: dict[str, Json] = {}
        offset, total = 0, 1
        while offset < total:
            query = {"include": "responses", "limit": RECORDS_FETCHED, "offset": offset}
            page = self.call("GET", f"/datasets/{dataset['id']}/records", params=query)
            found |= {each["id"]: each for each in page["items"]}
            offset, total = offset + RECORDS_FETCHED, page["total"]
        if len(found) != total:
            raise BenchrefreshError(f"`{dataset['name']}` changed while it was being read. Repeat the command.")
        return list(found.values())

    def send(self, dataset: Json, records: Sequence[Json]) -> None:
        """A record that is already there keeps its responses."""
        known = {each["name"] for each in self.items(f"/datasets/{dataset['id']}/fields")} if records else set()
        fitted = [
            each | {"fields": {name: text for name, text in each["fields"].items() if name in known}}
            for each in records
        ]
        for start in range(0, len(fitted), RECORDS_SENT):
            batch = {"items": fitted[start : start + RECORDS_SENT]}
            self.call("PUT", f"/datasets/{dataset['id']}/records/bulk", json=batch)

    def withdraw(self, dataset: Json, record_ids: Sequence[str]) -> None:
        for start in range(0, len(record_ids), RECORDS_SENT):
            batch = {"ids": ",".join(record_ids[start : start + RECORDS_SENT])}
            self.call("DELETE", f"/datasets/{dataset['id']}/records", params=batch)

    def items(self, path: str, **request: Any) -> list[Json]:
        return list(self.call("GET", path, **request)["items"])

    def call(self, method: str, path: str, **request: Any) -> Json:
        reply = self._client.http_client.request(method, f"/api/v1{path}", **request)
        reply.raise_for_status()
        return dict(reply.json()) if reply.status_code != httpx.codes.NO_CONTENT else {}

    def _find_workspace(self, name: str) -> Json | None:
        return next((each for each in self.items("/me/workspaces") if each["name"] == name), None)

    def _workspace(self, name: str) -> Json:
        return self._find_workspace(name) or self.call("POST", "/workspaces", json={"name": name})
