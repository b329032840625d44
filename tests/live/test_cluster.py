"""A real Prefect server and worker, a deployment from flows/, and a real Dask cluster."""

import io
import json
import shutil
import sys
import urllib.request
from collections import Counter
from contextlib import ExitStack

import distributed
import pytest
from PIL import Image

from benchrefresh.common.pictures import picture_of
from benchrefresh.common.settings.model import ModelSettings
from benchrefresh.models.calls import Generate, Message
from benchrefresh.models.client import Client
from benchrefresh.models.cluster import Cluster, fill_shard
from benchrefresh.models.store.replies import open_store
from faults import wait_until
from helpers import REPOSITORY, prompts, records, snapshot, succeed, unused_port
from services import service
from standin import http_error

pytestmark = pytest.mark.live

ITEMS, CONCURRENCY = 200, 8


def test_a_cluster_gives_the_single_process_release_though_a_worker_is_killed(full_project, server, tmp_path):
    project = full_project
    project.set_source(records(ITEMS))
    for model in (project.params["expand"], project.params["verify"], *project.panel["members"]):
        model["concurrency"] = CONCURRENCY
    project.run()
    alone, needed = snapshot(project.release), len(server.take_calls())
    for folder in ("data/replies", "data/work", "data/release", "record"):
        shutil.rmtree(project.root / folder)
    server.latency, server.most_in_flight = 0.1, Counter()

    prefect_port, scheduler = unused_port(), f"tcp://127.0.0.1:{unused_port()}"
    api = f"http://127.0.0.1:{prefect_port}/api"
    env = {"PREFECT_API_URL": api, "PREFECT_HOME": str(tmp_path / "prefect"), "PREFECT_WORKER_QUERY_SECONDS": "1"}
    loopback = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")

    def query(path):
        request = urllib.request.Request(f"{api}/{path}/filter", b"{}", {"Content-Type": "application/json"})
        with urllib.request.urlopen(request) as response:
            return json.load(response)

    with ExitStack() as stack:

        def run(*arguments, **settings):
            return stack.enter_context(service(*arguments, env=env, **settings))

        run("dask", "scheduler", *loopback, "--port", scheduler.rpartition(":")[2])
        run(
            "prefect",
            "server",
            "start",
            "--host",
            "127.0.0.1",
            "--port",
            prefect_port,
            "--no-ui",
            ready=f"{api}/health",
        )
        workers = [run("dask", "worker", scheduler, *loopback, "--no-nanny", "--nthreads", 2) for _ in range(2)]
        succeed(sys.executable, REPOSITORY / "flows" / "deployments.py", project.root, "--dask", scheduler, env=env)
        run("prefect", "worker", "start", "--pool", "benchrefresh")
        refresh = run("prefect", "deployment", "run", "refresh/refresh", "--watch", "--watch-interval", 1)

        wait_until(lambda: len(server.calls) > 2.5 * ITEMS or refresh.poll() is not None)
        workers[0].kill()
        assert refresh.wait(600) == 0
        assert snapshot(project.release) == alone
        # Each of the dead worker's two threads had half of one model's calls in flight.
        assert needed <= len(server.take_calls()) <= needed + CONCURRENCY
        assert max(server.most_in_flight.values()) <= CONCURRENCY
        assert {"ingest", "release"} <= {task["name"] for task in query("task_runs")}
        assert sum(bool(deployment["schedules"]) for deployment in query("deployments")) == 1

        project.panel["max_correct"] = 0
        project.save()
        succeed("prefect", "deployment", "run", "rederive/refresh", "--watch", "--watch-interval", 1, env=env)
        assert (project.rows("hard"), server.calls) == ([], [])


def test_gaps_and_what_a_server_refuses_come_back_from_the_workers(server, tmp_path):
    def script(call):
        if "temperature" in call.body:
            return http_error(400, "temperature is deprecated")
        return http_error(500) if call.prompt == "p3" else "fine"

    server.script, model = script, ModelSettings(**server.model("openai/m", retries=1))
    client = Client(tmp_path / "replies.sqlite", tmp_path)
    loopback = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.Client(processes=False, n_workers=2, **loopback) as dask:
        client.fill = Cluster(dask, lambda shard: dask.submit(fill_shard, shard, pure=False), tmp_path)
        replies = client.ask("m", model, prompts(40))
    assert [place for place, reply in enumerate(replies) if reply.is_gap] == [3]
    with open_store(client.store_path) as store:
        assert store.server_limits(client.backend(model).identity).refused == {"temperature"}


def test_pictures_reach_workers_that_do_not_have_their_files(server, tmp_path):
    contents = []
    for shade in range(20):
        Image.new("L", (8, 8), shade).save(file := io.BytesIO(), "PNG")
        contents.append(file.getvalue())
    requests = [Generate((Message("user", "Which?", (picture_of(each),)),), 10) for each in contents]
    server.script = lambda call: http_error(500) if call.prompt == "p0" else str(contents.index(call.pictures[0]))
    client, model = Client(tmp_path / "replies.sqlite", tmp_path), ModelSettings(**server.model("openai/m", retries=1))
    with distributed.Client(n_workers=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as dask:
        client.fill = Cluster(dask, lambda shard: dask.submit(fill_shard, shard, pure=False), tmp_path)
        assert [int(each.text) for each in client.ask("m", model, requests)] == list(range(20))
        dask.restart()  # a new worker repeats a request with a picture, to see whether the server works
        assert client.ask("m", model, [*requests, *prompts(1)])[-1].is_gap
