"""A dataset repository on the Hugging Face Hub. A version is one commit on main, and a tag that names it."""

import hashlib
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, RepoFile
from huggingface_hub.errors import (
    HfHubHTTPError,
    HFValidationError,
    RemoteEntryNotFoundError,
    RepositoryNotFoundError,
)

from benchrefresh.common.errors import BenchrefreshError, InputError
from benchrefresh.release.folder import MANIFEST, Stored, read_manifest, stored_bytes, stored_digest
from benchrefresh.release.manifest import Manifest
from benchrefresh.release.publishing.destination import Version

# What the Hub's own pages put in a new repository.
STARTER_FILES = {".gitattributes", "README.md", "LICENSE"}
_ACCESS = re.compile(r"token|permission|rights|access", re.IGNORECASE)
BAD_NAME = "--hub takes OWNER/NAME, such as my-lab/mmlu-refresh."


class HubRepository:
    def __init__(self, name: str, *, private: bool) -> None:
        if "/" not in name:  # the client would look in one place and create in another
            raise InputError(BAD_NAME)
        self.repository, self.private = name, private
        self.api = HfApi(library_name="benchrefresh")
        self.head: str | None = None  # the commit that `versions` saw
        self.head_files: set[str] = set()

    def address(self, version: str) -> str:
        return f"{self.api.endpoint}/datasets/{self.repository}/tree/{version}"

    def name(self, version: str) -> str:
        return f"{self.repository}@{version}"

    def versions(self) -> dict[str, Version]:
        with self._explained():
            try:
                repository = self.api.dataset_info(self.repository)
            except RepositoryNotFoundError:
                return {}
            if self.private and not repository.private:
                raise InputError(f"{self.repository} is public already. Make it private on the Hub, or drop --private.")
            self.head = str(repository.sha)
            present = set(self._files(self.head))
            latest = self._manifest(self.head) if MANIFEST in present else None
            if latest is None and (others := sorted(present - STARTER_FILES)):
                raise InputError(
                    f"{self.repository} holds files that benchrefresh did not publish, such as {others[0]}. "
                    "Name a new or empty repository."
                )
            self.head_files = present & set(latest.files) if latest else set()
            references = self.api.list_repo_refs(self.repository, repo_type="dataset")
            found = {branch.name: Version(None) for branch in references.branches}
            if latest and latest.published:  # an upload that stopped before its tag still holds its name
                found[latest.published.version] = Version(latest, complete=False)
            # By name: an annotated tag's target is the tag's own object, which holds no files.
            return found | {tag.name: Version(self._manifest(tag.name)) for tag in references.tags}

    def card(self) -> bytes:
        with self._explained(), tempfile.TemporaryDirectory() as scratch, suppress(RemoteEntryNotFoundError):
            if self.head:
                path = self.api.hf_hub_download(
                    self.repository, "README.md", repo_type="dataset", revision=self.head, cache_dir=scratch
                )
                return Path(path).read_bytes()
        return b""

    def put(self, version: str, files: Mapping[str, Stored]) -> None:
        with self._explained():
            if self.head is None:
                self.api.create_repo(self.repository, repo_type="dataset", private=self.private or None)
                self.head = self.api.dataset_info(self.repository).sha
            commit = self.api.create_commit(
                self.repository,
                [
                    *(CommitOperationDelete(name) for name in sorted(self.head_files - set(files))),
                    *(CommitOperationAdd(name, content) for name, content in files.items()),
                ],
                commit_message=f"Publish version {version}",
                repo_type="dataset",
                parent_commit=self.head,  # fails if someone else has published since `versions` looked
            )
            arrived = self._files(commit.oid)
            if wrong := [name for name, content in files.items() if not _is_same(arrived.get(name), content)]:
                raise BenchrefreshError(
                    f"{self.repository}: {wrong[0]} is missing or different on the Hub, so version {version} was not "
                    "tagged. Check that the repository's .gitignore allows it, and run the same command again."
                )
            self.api.create_tag(self.repository, tag=version, revision=commit.oid, repo_type="dataset")

    def _files(self, commit: str) -> dict[str, RepoFile]:
        entries = self.api.list_repo_tree(self.repository, recursive=True, revision=commit, repo_type="dataset")
        return {entry.path: entry for entry in entries if isinstance(entry, RepoFile)}

    def _manifest(self, revision: str) -> Manifest | None:
        with tempfile.TemporaryDirectory() as scratch:
            try:
                path = self.api.hf_hub_download(
                    self.repository, MANIFEST, repo_type="dataset", revision=revision, cache_dir=scratch
                )
            except RemoteEntryNotFoundError:
                return None
            try:
                return read_manifest(Path(path).parent)
            except InputError:
                raise InputError(
                    f"{self.repository}: this benchrefresh cannot read {MANIFEST} at {revision}. "
                    "Upgrade, or name another repository."
                ) from None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except BenchrefreshError:
            raise
        except HFValidationError:
            raise InputError(BAD_NAME) from None
        except Exception as error:  # the client passes on the errors of HTTP, LFS and Xet as they come
            status = error.response.status_code if isinstance(error, HfHubHTTPError) else 0
            said = error.server_message if isinstance(error, HfHubHTTPError) else None
            # Addresses can be signed.
            reason = re.sub(r"https?://\S*\?\S*", "…", " ".join((said or str(error)).split()))[:400].rstrip(".")
            if status == 412:
                reason = "someone else changed it meanwhile"
            elif 400 <= status < 500 and status not in (408, 429):  # which the same command would meet again
                is_about_access = status == 401 or (status == 403 and _ACCESS.search(said or "access"))
                mend = " Set HF_TOKEN to a token that may write there, or run `hf auth login`."
                raise InputError(
                    f"{self.repository}: the Hub refused ({reason}).{mend if is_about_access else ''} "
                    "Earlier versions are untouched."
                ) from None
            raise BenchrefreshError(
                f"{self.repository}: publishing stopped ({reason or type(error).__name__}). Earlier versions are "
                "untouched. Run the same command again; files that arrived are not sent twice."
            ) from None


def _is_same(remote: RepoFile | None, content: Stored) -> bool:
    if remote is None:
        return False
    if remote.lfs:
        return remote.lfs.sha256 == stored_digest(content)
    content = stored_bytes(content)
    return remote.blob_id == hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()
