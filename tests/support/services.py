"""Real servers for live tests, on loopback."""

import os
import signal
import subprocess
import sys
import tempfile
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

from faults import wait_until

BIN = Path(sys.executable).parent


@contextmanager
def service(program, *arguments, ready=None, env=None):
    """Runs a program from this environment until the block ends. `ready` is an address that answers once it is up."""
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(
            [BIN / program, *map(str, arguments)],
            env=os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"} | (env or {}),
            stdout=log,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        try:
            if ready:
                wait_until(lambda: process.poll() is not None or _answers(ready))
                assert process.returncode is None
            yield process
        except BaseException:
            log.seek(0)
            print(f"--- {program} ---\n{log.read()[-3000:]}")
            raise
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _answers(address):
    with suppress(OSError), urllib.request.urlopen(address, timeout=5):
        return True
    return False
