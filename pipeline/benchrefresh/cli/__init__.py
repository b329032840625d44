"""The command line. Commands import what they need when they run, so that help is instant."""

import gc
import io
import signal
import sys
import warnings

import click

from benchrefresh import __version__
from benchrefresh.cli import evaluation_commands, panel_commands, project_commands, review_commands, source_commands
from benchrefresh.common.errors import BenchrefreshError
from benchrefresh.common.telemetry import bypass_proxy_on_loopback
from benchrefresh.common.wording import printable


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="benchrefresh")
def cli() -> None:
    """Turn a saturated multiple-choice benchmark into its successor.

    Start with `benchrefresh init DIR`, then `benchrefresh run` in that folder.

    Exit status: 0 done, 2 bad input or settings, 1 anything else, such as calls that still fail.
    """


for command in (
    *project_commands.COMMANDS,
    *source_commands.COMMANDS,
    *panel_commands.COMMANDS,
    *evaluation_commands.COMMANDS,
    panel_commands.audit,
    review_commands.fix,
    review_commands.review,
    project_commands.publish,
):
    cli.add_command(command)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that child processes are stopped too
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a Windows console cannot encode every character
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    gc.set_threshold(100_000)  # a run builds millions of small objects, and none of them form cycles
    bypass_proxy_on_loopback()
    try:
        cli.main(prog_name="benchrefresh")
    except BenchrefreshError as error:
        _fail(str(error), error.exit_status)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        _fail(f"{place}{error.strerror or error}. Check the path, its permissions and the free disk space.", 1)


def _fail(message: str, status: int) -> None:
    click.echo(f"Error: {printable(message)}", err=True)
    sys.exit(status)
