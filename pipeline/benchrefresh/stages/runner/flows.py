"""The Prefect flow: one task for each stage. No other module imports Prefect."""

import asyncio
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

from benchrefresh.common import progress, telemetry
from benchrefresh.common.errors import BenchrefreshError, InputError

if TYPE_CHECKING:
    from benchrefresh.stages.runner.run import Runner

# Prefect's own temporary server migrates a database in the user's home for up to 20 seconds, dies with the run on
# Ctrl-C before the run can report that, and outlives a run that is killed. This one does none of these.

SERVE = "from benchrefresh.stages.runner.flows import serve_temporarily; serve_temporarily()"


class TemporaryServer:
    """Lives until this process ends, however it ends: it watches for its standard input to close."""

    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", SERVE],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,
        )

    @cached_property
    def address(self) -> str:
        """Waits until the server is up."""
        assert self.process.stdout is not None
        line = str(self.process.stdout.readline()).strip()
        if not line.startswith("http://"):
            temporary_server.cache_clear()
            raise BenchrefreshError(
                f"a temporary Prefect server could not start ({line or 'it gave no reason'}). Check the free space "
                "for temporary files, set PREFECT_API_URL to a server of your own, or use `dvc repro`."
            )
        return line


@cache
def temporary_server() -> TemporaryServer:
    return TemporaryServer()


TEMPORARY_SERVER_SETTINGS = {
    "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": "false",
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    "PREFECT_SERVER_UI_ENABLED": "false",
    "PREFECT_SERVER_LOGGING_LEVEL": "CRITICAL",
}


@dataclass
class _Current:
    run: "Runner"
    started: bool = False


# Prefect sends the flow, its tasks and their arguments to Dask workers, so none of those may hold the run.
_current: ContextVar[_Current] = ContextVar("current")


def run_flow(run: "Runner", dask_address: str | None = None) -> None:
    """Reports to the server at PREFECT_API_URL, or else to a temporary one."""
    from benchrefresh.release.expectations import great_expectations

    run.client.on_cluster = dask_address is not None
    run.check()
    progress.say("starting Prefect", "dim")
    telemetry.switch_off()
    telemetry.bypass_proxy_on_loopback()
    # The run prints its own progress and errors. A Prefect server still gets the full log.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    from prefect.settings import PREFECT_API_URL, PREFECT_LOGGING_TO_API_ENABLED, temporary_settings

    if dask_address and not PREFECT_API_URL.value():
        raise InputError("a Dask cluster needs a Prefect server that its workers can reach. Set PREFECT_API_URL.")
    # The server starts in its own process, so other slow work goes on meanwhile.
    server = None if PREFECT_API_URL.value() else temporary_server()
    run.read_inputs()
    great_expectations()
    with temporary_settings({PREFECT_API_URL: server.address, PREFECT_LOGGING_TO_API_ENABLED: False} if server else {}):
        _run_stages(run, dask_address)


def _run_stages(run: "Runner", dask_address: str | None) -> None:
    from prefect import flow

    runner = _task_runner(dask_address) if dask_address else None
    refresh = flow(
        name="benchrefresh", flow_run_name=run.project.params.name, task_runner=runner, persist_result=False, retries=0
    )
    token = _current.set(current := _Current(run))
    try:
        refresh(_refresh)()
    except Exception as error:
        if current.started:
            raise
        raise BenchrefreshError(
            f"Prefect could not start the flow ({type(error).__name__}). Check that the server in PREFECT_API_URL "
            f"or in your Prefect profile is up{', and the Dask scheduler too' if runner else ', or unset it'}."
        ) from error
    finally:
        _current.reset(token)


def _refresh() -> None:
    current = _current.get()
    current.started = True
    if current.run.client.on_cluster:
        _send_calls_to_cluster(current.run)
    for stage in current.run.stages:
        _task(_perform, stage.name)(stage.name)


def _perform(stage: str) -> None:
    run = _current.get().run
    run.perform(next(each for each in run.stages if each.name == stage))


def _task(function: Callable[..., None], name: str) -> Any:
    from prefect import task
    from prefect.cache_policies import NO_CACHE

    # Prefect neither caches nor retries: the reply store already makes a repeat free.
    return task(name=name, task_run_name=name, cache_policy=NO_CACHE, persist_result=False, retries=0)(function)


def _task_runner(address: str) -> Any:
    try:
        from prefect_dask import DaskTaskRunner
    except ImportError:
        raise InputError('a Dask cluster needs the `dask` extra (in a clone: pip install ".[dask]").') from None
    return DaskTaskRunner(address=address)


def _send_calls_to_cluster(run: "Runner") -> None:
    from prefect.context import FlowRunContext

    from benchrefresh.models.cluster import Cluster, fill_shard

    context: Any = FlowRunContext.get()
    shard_task = _task(fill_shard, "shard")
    try:
        client = context.task_runner.client
    except OSError:
        raise BenchrefreshError("the Dask scheduler cannot be reached. Check its address.") from None
    run.client.fill = Cluster(client, lambda shard: shard_task.submit(shard).wrapped_future, run.project.root)


def serve_temporarily() -> None:
    """The body of the temporary server's process. Prints its address, or why it has none."""
    folder = tempfile.mkdtemp(prefix="benchrefresh-prefect-")

    def end_with_parent() -> None:
        sys.stdin.read()
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(0)

    threading.Thread(target=end_with_parent).start()
    for name in [name for name in os.environ if name.startswith("PREFECT_")]:
        del os.environ[name]
    telemetry.switch_off()
    os.environ.update(TEMPORARY_SERVER_SETTINGS, PREFECT_HOME=folder, PREFECT_PROFILES_PATH=f"{folder}/profiles.toml")
    os.environ["PREFECT_SERVER_DATABASE_CONNECTION_URL"] = f"sqlite+aiosqlite:///{folder}/prefect.db"
    try:
        asyncio.run(_serve())
    except Exception as error:
        print(type(error).__name__, flush=True)


async def _serve() -> None:
    import uvicorn
    from prefect.server.api.server import create_app
    from prefect.server.database import provide_database_interface
    from sqlalchemy.schema import CreateIndex, CreateTable

    # An empty database needs the present schema, not the hundreds of migrations that led to it.
    database = provide_database_interface()
    async with (await database.engine()).begin() as connection:
        for table in database.Base.metadata.tables.values():
            await connection.execute(CreateTable(table))
            for index in table.indexes:
                await connection.execute(CreateIndex(index, if_not_exists=True))
    listener = socket.create_server(("127.0.0.1", 0))
    server = uvicorn.Server(uvicorn.Config(create_app(ephemeral=True), log_level="critical"))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/api", flush=True)
    await server.serve([listener])
