"""The Prefect flow: one task for each stage. No other module imports Prefect."""

import os
from contextlib import suppress
from threading import Thread

from benchrefresh import progress, telemetry
from benchrefresh.errors import BenchrefreshError
from benchrefresh.stages.validate import great_expectations
from benchrefresh.steps.catalogue import STAGES
from benchrefresh.steps.run import Run

PREFECT_DEFAULTS = {
    "PREFECT_SERVER_EPHEMERAL_ENABLED": "true",
    # The first start builds a database, which can outlast Prefect's own 20 seconds.
    "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "120",
    "PREFECT_SERVER_API_HOST": "127.0.0.1",
    # The run prints its own progress and errors. A Prefect server still gets the full log.
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
    "PREFECT_SERVER_LOGGING_LEVEL": "CRITICAL",
}


def run_flow(run: Run) -> None:
    """Reports to the server at PREFECT_API_URL, or else to a temporary one that Prefect starts."""
    run.check()
    progress.say("starting Prefect", "dim")
    telemetry.switch_off()
    for name, value in PREFECT_DEFAULTS.items():
        os.environ.setdefault(name, value)
    from prefect import flow, task
    from prefect.cache_policies import NO_CACHE

    started = False

    # Prefect neither caches nor retries a stage: the reply store already makes a repeat free.
    @task(cache_policy=NO_CACHE, persist_result=False, retries=0)
    def perform(stage: str) -> None:
        run.perform(next(each for each in STAGES if each.name == stage))

    @flow(name="benchrefresh", flow_run_name=run.params.name, persist_result=False, retries=0)
    def refresh() -> None:
        nonlocal started
        started = True
        for stage in STAGES:
            perform.with_options(name=stage.name, task_run_name=stage.name)(stage.name)

    server_start = _start_server()
    run.read_inputs()
    great_expectations()
    server_start.join()
    try:
        refresh()
    except Exception as error:
        if started:
            raise
        raise BenchrefreshError(
            f"Prefect could not start the flow ({type(error).__name__}). Check that the server in PREFECT_API_URL "
            "or in your Prefect profile is up, or unset it to run without one. Without one, check that "
            "PREFECT_HOME (~/.prefect) is writable, or point it at an empty folder."
        ) from error


def _start_server() -> Thread:
    """A temporary server takes 6 to 20 seconds to start, in its own process, so other slow work goes on meanwhile.

    Prefect keeps that server until this process exits.
    """
    from prefect.client.orchestration import get_client
    from prefect.settings import PREFECT_API_URL

    if not PREFECT_API_URL.value():
        # Imported here so that the two threads never import the same module at once.
        import prefect.server.api.server  # noqa: F401

    def start() -> None:
        with suppress(Exception):  # the flow tries again, and reports what fails
            get_client(sync_client=True)

    thread = Thread(target=start, daemon=True)  # so that bad input or Ctrl-C need not wait for it
    thread.start()
    return thread
