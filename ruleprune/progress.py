"""Progress bars: silent in a library call, shown on long work when the command line asks."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress

Item = TypeVar("Item")

_QUIET_SECONDS = 0.5
_SECONDS_A_LINE = 30
_display: ContextVar["Progress | None"] = ContextVar("display", default=None)
_logging: ContextVar[bool] = ContextVar("logging", default=False)
# What each open terminal has been told. Unlike the variables above, other threads see it.
_said: dict["Progress", set[str]] = {}


@contextmanager
def progress_bars() -> Iterator[None]:
    """Draw the bars of `track` on standard error or, if that is no terminal, write its lines."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    display = Progress(console=console, transient=True, redirect_stdout=False)
    token = _display.set(display if console.is_terminal else None)
    logging = _logging.set(not console.is_terminal)
    if console.is_terminal:
        _said[display] = set()
    try:
        yield
    finally:
        _said.pop(display, None)
        _display.reset(token)
        _logging.reset(logging)
        if display.live.is_started:
            display.stop()


def say_once(text: str) -> None:
    """Tell someone who waits at a terminal what is happening."""
    for display, said in list(_said.items()):
        if text not in said:
            said.add(text)
            display.console.print(text, highlight=False)


def track(
    items: Iterable[Item],
    description: str,
    total: int | None = None,
    rows: Callable[[Item], int] | None = None,
    *,
    logged: bool = False,
) -> Iterator[Item]:
    """Yield the items, with a bar once they have taken a noticeable time.

    With `rows`, the bar counts each item's rows, and shows how many go by in a second. Where
    there can be no bar, `logged` work of a known `total` gets lines instead.
    """
    display = _display.get()
    if display is None:
        yield from (
            _with_lines(items, description, total) if logged and total and _logging.get() else items
        )
        return
    began, task, done = time.monotonic(), None, 0
    try:
        for item in items:
            yield item
            done += rows(item) if rows else 1
            if task is None and time.monotonic() - began > _QUIET_SECONDS:
                display.start()
                task = display.add_task(description, total=total)
            if task is not None:
                rate = f", {done / (time.monotonic() - began):,.0f} rows a second" if rows else ""
                display.update(task, completed=done, description=description + rate)
    finally:
        if task is not None:
            display.remove_task(task)
            if not display.tasks:
                display.stop()


def _with_lines(items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    """Write a line after each tenth of the items, and after any item that ends a long silence."""
    began = written = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        now = time.monotonic()
        if 10 * done // total > 10 * (done - 1) // total or now - written > _SECONDS_A_LINE:
            gone, written = now - began, now
            left = f", about {gone * (total - done) / done:,.0f} s left" if done < total else ""
            line = f"{description}: {done:,} of {total:,} done in {gone:,.0f} s{left}"
            print(line, file=sys.stderr, flush=True)
