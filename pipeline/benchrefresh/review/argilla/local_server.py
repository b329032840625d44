"""Installs a real Argilla, runs it on this machine's loopback address, and stops every part of it afterwards."""

import ctypes
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx
from filelock import FileLock, Timeout

from benchrefresh.common import progress
from benchrefresh.common.errors import BenchrefreshError, InputError
from benchrefresh.common.files import user_cache
from benchrefresh.common.hashing import digest
from benchrefresh.common.telemetry import SWITCHES
from benchrefresh.panel.project import ARGILLA
from benchrefresh.review.argilla.address import OWNER, Credentials, new_secret

# OpenSearch does not start on a newer Java, nor Argilla's commands on a newer click.
CONDA_PACKAGES = ("opensearch=2.19.1", "openjdk=21", "valkey-server", "python=3.11", "pip")
PIP_PACKAGES = ("argilla-server==2.8.0", "click<8.2")
HOST = "127.0.0.1"
NOBODY = 65534
START_SECONDS, STOP_SECONDS = 600, 20
PR_SET_PDEATHSIG = 1


def is_root() -> bool:
    return os.geteuid() == 0


def cache_folder() -> Path:
    if chosen := os.environ.get("BENCHREFRESH_CACHE"):
        return Path(chosen).resolve()
    if is_root():  # OpenSearch then runs as `nobody`, who cannot enter root's home
        return Path("/var/cache/benchrefresh")
    return user_cache()


def installed_argilla() -> Path:
    """The prefix that holds bin/python, bin/opensearch and bin/valkey-server."""
    if sys.platform == "win32":
        raise BenchrefreshError("`review serve` does not run on Windows. Use WSL, or `review export`.")
    prefix = cache_folder() / f"argilla-{digest([CONDA_PACKAGES, PIP_PACKAGES])[:8]}"
    finished, log = prefix / ".installed", prefix.with_suffix(".log")
    if finished.exists():
        return prefix
    if not (installer := shutil.which("micromamba")):
        raise BenchrefreshError(
            "`review serve` installs Argilla's parts with micromamba, which is not on the PATH. Install it, or use "
            "`benchrefresh review export`, which needs no server."
        )
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(prefix.with_suffix(".lock")):
        if not finished.exists():
            progress.say(f"Installing Argilla, OpenSearch and Valkey into {prefix} (once, about 1.5 GB)")
            shutil.rmtree(prefix, ignore_errors=True)
            log.write_bytes(b"")
            channel = ("--override-channels", "--channel", "conda-forge")
            _run([installer, "create", "--yes", "--prefix", str(prefix), *channel, *CONDA_PACKAGES], log)
            _run([str(prefix / "bin/python"), "-I", "-m", "pip", "install", "--no-compile", *PIP_PACKAGES], log)
            (prefix / "libexec/opensearch/plugins").mkdir(exist_ok=True)  # the package lacks it
            finished.touch()
    return prefix


def _run(command: list[str], log: Path) -> None:
    with log.open("ab") as output:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, umask=0o022)
    if done.returncode:
        raise BenchrefreshError(f"installing Argilla failed. See {log}, check the network, and try again.")


class LocalServer:
    def __init__(self, home: Path, stack: ExitStack) -> None:
        self._home = home
        self._stack = stack
        self._parts: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, name: str, command: Sequence[object], settings: Mapping[str, object], **options: Any) -> None:
        # The parts get none of the user's environment, which holds API keys.
        environment = {"PATH": os.environ.get("PATH", os.defpath), "LANG": "C.UTF-8", **SWITCHES, **settings}
        with (self._home / f"{name}.log").open("wb") as log:
            self._parts[name] = subprocess.Popen(
                [str(word) for word in command],
                env={key: str(value) for key, value in environment.items()},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                preexec_fn=_end_with_parent,
                **options,
            )
        self._stack.callback(_stop, self._parts[name])

    def check(self) -> None:
        for name, process in self._parts.items():
            if process.poll() is not None:
                raise BenchrefreshError(f"{name} stopped (status {process.returncode}). See {self._home / name}.log.")

    def wait_for(self, url: str) -> None:
        deadline = time.monotonic() + START_SECONDS
        while time.monotonic() < deadline:
            self.check()
            with suppress(httpx.HTTPError):
                if httpx.get(url, timeout=1, trust_env=False).is_success:
                    return
            time.sleep(0.5)
        raise BenchrefreshError(f"Argilla did not start in {START_SECONDS} s. See the logs in {self._home}.")


@contextmanager
def serving(root: Path, port: int, reviewers: Sequence[str]) -> Iterator[tuple[LocalServer, Credentials]]:
    home = (root / ARGILLA).resolve()
    home.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(home / "serve.lock", blocking=False))
        except Timeout:
            raise BenchrefreshError("`review serve` is already running for this project.") from None
        prefix = installed_argilla()
        try:
            listener = stack.enter_context(socket.create_server((HOST, port)))
        except OSError as error:
            raise InputError(f"port {port} cannot be used ({error.strerror}). Choose another with --port.") from None
        credentials = Credentials.read(root) or Credentials()
        credentials.url = f"http://{HOST}:{listener.getsockname()[1]}"
        credentials.passwords = {name: new_secret() for name in (OWNER, *reviewers)} | credentials.passwords
        credentials.write(root)

        progress.say("Starting Argilla, which takes about a minute")
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="benchrefresh-argilla-")))
        scratch.chmod(0o711)
        server = LocalServer(home, stack)
        search_url = _start_opensearch(server, prefix, scratch / "search")
        valkey_url = _start_valkey(server, prefix, scratch / "valkey")
        settings = {
            "ARGILLA_HOME_PATH": home,
            "ARGILLA_DATABASE_URL": "sqlite+aiosqlite:///argilla.db?check_same_thread=False",
            "ARGILLA_SEARCH_ENGINE": "opensearch",
            "ARGILLA_ELASTICSEARCH": search_url,
            "ARGILLA_REDIS_URL": valkey_url,
            "ARGILLA_AUTH_SECRET_KEY": credentials.session_key,
            "ARGILLA_ENABLE_TELEMETRY": "0",
            "HF_HUB_OFFLINE": "1",
            "OWNER_NAME": OWNER,
            "OWNER_PASSWORD": credentials.passwords[OWNER],
            "OWNER_API_KEY": credentials.api_key,
            "HOME": scratch,
            "TMPDIR": scratch,
        }
        # -I keeps this folder's modules, and the user's, out of the server's Python.
        command = [prefix / "bin/python", "-I", Path(__file__).with_name("server_script.py"), listener.fileno()]
        server.start("argilla", command, settings, cwd=home, pass_fds=[listener.fileno()])
        server.wait_for(f"{credentials.url}/api/v1/status")
        yield server, credentials


def _start_opensearch(server: LocalServer, prefix: Path, folder: Path) -> str:
    shutil.copytree(prefix / "libexec/opensearch/config", folder / "config")
    options = folder / "config/jvm.options"
    options.write_text(options.read_text().replace("logs/", f"{folder}/"))
    port, transport_port = _free_ports(2)
    (folder / "config/opensearch.yml").write_text(
        f"discovery.type: single-node\nnetwork.host: {HOST}\nhttp.port: {port}\ntransport.port: {transport_port}\n"
        f'path.data: "{folder}/data"\npath.logs: "{folder}/logs"\n'
        "cluster.routing.allocation.disk.threshold_enabled: false\n"
    )
    folder.chmod(0o700)
    account: dict[str, Any] = {}
    if is_root():  # which OpenSearch refuses to run as
        account = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
        if closed := [each for path in (prefix, folder) for each in path.parents if not each.stat().st_mode & 0o001]:
            raise InputError(
                f"OpenSearch must run as `nobody`, who cannot enter {closed[0]}. Run as another user than root, or "
                "point BENCHREFRESH_CACHE and TMPDIR at open folders."
            )
        for path in (folder, *folder.rglob("*")):
            os.chown(path, NOBODY, NOBODY)
    settings = {
        "OPENSEARCH_PATH_CONF": folder / "config",
        "OPENSEARCH_TMPDIR": folder,
        "OPENSEARCH_JAVA_HOME": prefix / "lib/jvm",
        "OPENSEARCH_JAVA_OPTS": "-Xms512m -Xmx512m -XX:TieredStopAtLevel=1",  # a light load: start fast instead
    }
    server.start("opensearch", [prefix / "bin/opensearch"], settings, cwd=folder, **account)
    return f"http://{HOST}:{port}"


def _start_valkey(server: LocalServer, prefix: Path, folder: Path) -> str:
    folder.mkdir(mode=0o700)
    (port,), password = _free_ports(1), new_secret()
    (folder / "valkey.conf").write_text(f'bind {HOST}\nport {port}\nsave ""\nrequirepass {password}\n')
    server.start("valkey", [prefix / "bin/valkey-server", "valkey.conf"], {}, cwd=folder)
    return f"redis://:{password}@{HOST}:{port}/0"


def _free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


def _end_with_parent() -> None:
    """So that not even `kill -9` of `review serve` leaves a server behind."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGTERM)


def _stop(process: subprocess.Popen[bytes]) -> None:
    for ending in (signal.SIGTERM, signal.SIGKILL):
        if process.poll() is None:
            os.killpg(process.pid, ending)
            with suppress(subprocess.TimeoutExpired, KeyboardInterrupt):
                process.wait(STOP_SECONDS)
