"""Faults and crashes to put a run through, for tests and benchmarks."""

import os
import random
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress

import psutil
from aiohttp import web

from standin import Trouble

FAULTS = (
    lambda: web.json_response({"error": {"code": 429, "message": "slow"}}, status=429, headers={"Retry-After": "0.01"}),
    lambda: web.json_response({"error": {"code": 500, "message": "oops"}}, status=500),
    lambda: Trouble.RESET,
    lambda: Trouble.STALL,
    lambda: web.Response(text='{"choices": [{"mess', content_type="application/json"),
    lambda: web.Response(text=""),
    lambda: web.json_response({}),
)


def faulty(share, seed=0):
    """A script for the stand-in."""
    chance = random.Random(seed)
    return lambda call: chance.choice(FAULTS)() if chance.random() < share else None


def start(*arguments, cwd):
    """Starts benchrefresh as a terminal would, in a process group of its own."""
    return psutil.Popen(
        [sys.executable, "-m", "benchrefresh", *arguments],
        cwd=cwd,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
        # A shell's background job ignores Ctrl-C, and would pass that on.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)


def stored_replies(project):
    path = project.root / "data" / "replies" / "replies.sqlite"
    with closing(sqlite3.connect(path)) as connection:
        return set(connection.execute("SELECT model, request, body FROM replies"))


def stop_midway(project, server, how, calls, *arguments):
    """Signals a command once it has made that many calls. Returns its output, the seconds it took to end, and
    whichever of its children outlived it."""
    target = server.counts.total() + calls
    process = start(*arguments, cwd=project.root)
    wait_until(lambda: server.counts.total() >= target or process.poll() is not None)
    assert process.returncode is None, process.stdout.read()
    children, sent = process.children(recursive=True), time.monotonic()
    os.killpg(process.pid, how)
    output, _ = process.communicate(timeout=120)
    seconds = time.monotonic() - sent
    with suppress(AssertionError):
        wait_until(lambda: not any(map(_is_alive, children)), 10)
    return output, seconds, list(filter(_is_alive, children))


def kill_repeatedly(project, server, times, most_calls, *arguments):
    """Returns how many stored replies went missing."""
    chance, lost, before = random.Random(0), 0, set()
    for _ in range(times):
        *_, survivors = stop_midway(project, server, signal.SIGKILL, chance.randint(1, most_calls), *arguments)
        assert not survivors
        after = stored_replies(project)
        lost += len(before - after)
        before = after
    return lost


def _is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
