"""Runs that meet faults, signals and a full disk."""

import resource
import shutil
import signal
import subprocess
import sys

from faults import faulty, kill_repeatedly, stop_midway, stored_replies
from helpers import records, snapshot


def test_faults_leave_no_trace_in_the_release(full_project, server):
    full_project.set_source(records(12))
    full_project.run()
    clean, clean_calls = snapshot(full_project.release), len(server.take_calls())
    for folder in ("replies", "work", "release"):
        shutil.rmtree(full_project.root / "data" / folder)
    for model in (full_project.params["expand"], full_project.params["verify"], *full_project.panel["members"]):
        model["timeout"] = 2
    server.script = faulty(0.2)
    full_project.run(buy_again=True)
    assert snapshot(full_project.release) == clean
    assert len(server.calls) > clean_calls * 1.1


def with_a_new_member(project, server, count):
    """A finished project whose vote stage has `count` calls to make again."""
    project.set_source(records(count))
    project.panel |= {"max_correct": 0, "members": [server.model("openai/strong")]}
    project.run()
    project.panel["members"].append(server.model("openai/weak", concurrency=4))
    project.save()
    server.take_calls()


def test_a_kill_repeats_only_the_calls_in_flight(project, server):
    with_a_new_member(project, server, 120)
    server.latency = 0.05
    assert kill_repeatedly(project, server, 2, 25, "stage", "vote") == 0
    project.run()
    assert 120 <= len(server.calls) <= 120 + 2 * 4


def test_ctrl_c_stops_cleanly_and_leaves_no_process(project, server):
    with_a_new_member(project, server, 120)
    server.latency = 0.3
    output, _, survivors = stop_midway(project, server, signal.SIGINT, 12, "run")
    assert "Stopped." in output
    assert "Traceback" not in output
    assert survivors == []
    assert len(stored_replies(project)) >= 120 + len(server.calls) - 4


def test_a_full_disk_ends_with_a_message_and_loses_nothing(project, server):
    with_a_new_member(project, server, 120)
    good, before = snapshot(project.release), stored_replies(project)
    result = subprocess.run(
        [sys.executable, "-m", "benchrefresh", "stage", "vote"],
        cwd=project.root,
        text=True,
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000)),
    )
    assert result.returncode == 1
    assert "disk space" in result.stderr
    assert "Traceback" not in result.stderr
    assert snapshot(project.release) == good
    assert stored_replies(project) > before
    project.run()
    assert len(server.calls) <= 120 + 4
