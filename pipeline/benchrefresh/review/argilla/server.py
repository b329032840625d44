"""Argilla's REST interface. A call that fails halfway can simply be repeated."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

import httpx

from benchrefresh.common.errors import BenchrefreshError, InputError
from benchrefresh.review.argilla.address import Address

RECORDS_SENT, RECORDS_FETCHED = 100, 1000
TIMEOUT_SECONDS = 120

Json = dict[str, Any]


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
