import gc
import os
import shutil
import tempfile
from pathlib import Path

import certifi
import pytest
from hypothesis import settings

from benchrefresh.common import telemetry
from benchrefresh.models.providers import fetch
from benchrefresh.release import expectations
from helpers import ProjectFolder
from measured_release import make_release
from standin import StandIn

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    telemetry.switch_off()
    # No test may reach a real service, or touch the developer's own Prefect.
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "GEMINI_", "GOOGLE_", "PREFECT_API_", "PREFECT_PROFILE")):
            del os.environ[name]
    scratch = tempfile.mkdtemp(prefix="benchrefresh-tests-")
    config.add_cleanup(lambda: shutil.rmtree(scratch, ignore_errors=True))
    os.environ["PREFECT_HOME"] = f"{scratch}/prefect"
    os.environ["HF_DATASETS_CACHE"] = f"{scratch}/datasets"
    # Workers share the cores, and torch's idle threads would otherwise spin on them.
    os.environ["OMP_WAIT_POLICY"] = "PASSIVE"
    if config.getoption("markexpr") != "live":
        os.environ |= {"XDG_CACHE_HOME": f"{scratch}/cache", "HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}
        # Every new client of an SDK loads all trusted certificates, which the stand-ins do not use.
        first, end, _ = certifi.contents().partition("-----END CERTIFICATE-----")
        Path(scratch, "one.pem").write_text(first + end)
        os.environ["SSL_CERT_FILE"] = f"{scratch}/one.pem"
    gc.set_threshold(100_000)  # as the command line does


def pytest_collection_modifyitems(items):
    """The longest files start first, so that neither worker waits for the other at the end."""
    items.sort(key=lambda item: item.path.name not in ("test_installed.py", "test_dvc.py", "test_incremental.py"))


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(fetch, "FIRST_WAIT_SECONDS", 0.002)


@pytest.fixture(scope="session")
def first_checks():
    return []


@pytest.fixture(autouse=True)
def fewer_validations(request, monkeypatch, first_checks):
    """Great Expectations takes half of a small run's time, so only the tests of releases have it check every one."""
    if request.path.parent.name in ("release", "live") or request.path.name in ("test_run.py", "test_life.py"):
        return

    def once(*arguments):
        first_checks[:] = first_checks or expectations.validate(*arguments)
        return first_checks

    monkeypatch.setattr("benchrefresh.stages.validate.validate", once)


@pytest.fixture
def server():
    with StandIn() as standin:
        yield standin


@pytest.fixture
def project(tmp_path, server):
    """Six items, and a panel of which one member in three is right: every item is hard."""
    folder = ProjectFolder(tmp_path / "project")
    folder.panel["members"] = [server.model(name) for name in ("openai/strong", "gemini/weak-1", "openai/weak-2")]
    return folder


@pytest.fixture
def full_project(project, server):
    """The same, with a writer and a judge."""
    project.params |= {"expand": server.model("openai/writer"), "verify": server.model("gemini/judge")}
    return project


@pytest.fixture(scope="session")
def measured_release(tmp_path_factory):
    """Shared between tests, so none may change it."""
    return make_release(tmp_path_factory.mktemp("measured") / "project")
