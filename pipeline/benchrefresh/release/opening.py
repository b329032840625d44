"""Finds a release that a user names: a folder, or OWNER/NAME@VERSION on the Hugging Face Hub."""

import re
from os import PathLike, fspath
from pathlib import Path

from benchrefresh.common import telemetry
from benchrefresh.common.errors import BenchrefreshError, InputError
from benchrefresh.release.contents import ReleaseContents
from benchrefresh.release.folder import MANIFEST, read_manifest

_ON_THE_HUB = re.compile(r"(?P<repository>\w[\w.-]*/\w[\w.-]*)@(?P<version>\w[\w.-]*)")


def open_release(name: str | PathLike[str], root: Path = Path()) -> ReleaseContents:
    """Checks every file against its hash. A folder's path starts from `root`."""
    return ReleaseContents.read(release_folder(name, root))


def is_on_the_hub(name: str | PathLike[str], root: Path = Path()) -> bool:
    """A folder of the same name comes first."""
    return bool(_ON_THE_HUB.fullmatch(Path(name).as_posix())) and not (root / name).exists()


def release_folder(name: str | PathLike[str], root: Path = Path()) -> Path:
    """Where its files are. A version on the Hub is downloaded once, into the Hub client's cache."""
    if not is_on_the_hub(name, root):
        return root / Path(fspath(name)).expanduser()
    repository, _, version = Path(name).as_posix().partition("@")
    return _downloaded(repository, version)


def _downloaded(repository: str, version: str) -> Path:
    telemetry.switch_off()
    from huggingface_hub import errors, hf_hub_download

    def fetch(name: str, revision: str) -> Path:
        return Path(hf_hub_download(repository, name, repo_type="dataset", revision=revision))

    where = f"{repository}@{version}"
    try:
        folder = fetch(MANIFEST, version).parent
        # The folder is named after its commit, so every file comes from the same one.
        for name in read_manifest(folder).files:
            fetch(name, folder.name)
    except BenchrefreshError:
        raise
    except errors.GatedRepoError:
        raise InputError(
            f"{where}: {repository} is gated. Accept its terms on its page on the Hub, and set HF_TOKEN."
        ) from None
    except errors.RevisionNotFoundError:
        raise InputError(f"{where}: {repository} has no version {version}. Name one of its tags.") from None
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise InputError(
            f"{where}: no such folder, and no such dataset on the Hub. Check the name; a private one needs HF_TOKEN."
        ) from None
    except errors.RemoteEntryNotFoundError:
        raise InputError(f"{where}: not a whole release. Name a version that `benchrefresh publish` made.") from None
    except Exception as error:  # the client passes on the errors of HTTP, LFS and Xet as they come
        raise BenchrefreshError(
            f"{where}: could not be downloaded from the Hub ({type(error).__name__}). Check the network and "
            "HF_HUB_OFFLINE, or name a folder that holds this version."
        ) from None
    return folder
