"""What a run shows while it works. Silent until `shown` is entered, so that the library prints nothing."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from benchrefresh.common.wording import printable

LOG_LINE_SECONDS = 20
BURST_SECONDS = 1
SHORTEST_TRIAL_SECONDS = 5
FEWEST_REPLIES = 8

Advance = Callable[[int], None]
_console: ContextVar[Console | None] = ContextVar("console", default=None)


@contextmanager
def shown() -> Iterator[None]:
    token = _console.set(Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True))
    try:
        yield
    finally:
        _console.reset(token)


def say(text: str, style: str | None = None) -> None:
    if console := _console.get():
        console.print(printable(text), style=style)


def warn(text: str) -> None:
    say(f"Warning: {text}", "yellow")


class TimeLeft:
    """Estimates from the first reply on, since loading a model or waiting for another says nothing of the pace.

    Replies may come in bursts, a batch at a time. The pace is therefore read at a burst's first reply, from the
    bursts before it, and only once those are enough to tell.
    """

    def __init__(self, total: int, clock: Callable[[], float] = time.monotonic) -> None:
        self.total, self.done = total, 0
        self._clock = clock
        self._first = self._last_reading = 0.0
        self._seconds_each: float | None = None

    def advance(self, count: int) -> None:
        now = self._clock()
        if not self.done:
            self._first = self._last_reading = now
        elif now - self._last_reading >= BURST_SECONDS:
            self._last_reading = now
            if now - self._first >= SHORTEST_TRIAL_SECONDS and self.done >= min(FEWEST_REPLIES, self.total / 4):
                self._seconds_each = (now - self._first) / self.done
        self.done += count

    def __str__(self) -> str:
        if self._seconds_each is None:
            return ""
        return f"{timedelta(seconds=round(self._seconds_each * max(self.total - self.done, 0)))} left"


@contextmanager
def bars() -> Iterator[Callable[[str, int], Advance]]:
    """Gives a function that adds a bar from a label and a total. A log gets a line now and then instead."""
    console = _console.get()
    if console is None or not console.is_terminal:
        yield _log_lines
        return
    label_column = TextColumn("  {task.description}", markup=False)
    columns = (label_column, BarColumn(), MofNCompleteColumn(), TextColumn("{task.fields[left]}"))
    with Progress(*columns, console=console, transient=True) as display:

        def add(label: str, total: int) -> Advance:
            left = TimeLeft(total)
            task = display.add_task(printable(label), total=total, left=left)

            def advance(count: int) -> None:
                left.advance(count)
                display.advance(task, count)

            return advance

        yield add


def _log_lines(label: str, total: int) -> Advance:
    left = TimeLeft(total)
    last_line = time.monotonic()

    def advance(count: int) -> None:
        nonlocal last_line
        left.advance(count)
        if 0 < left.done < total and time.monotonic() - last_line >= LOG_LINE_SECONDS:
            last_line = time.monotonic()
            say(f"  {label}: {left.done:,} of {total:,}, {left}".removesuffix(", "))

    return advance
