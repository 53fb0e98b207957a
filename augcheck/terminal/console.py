"""Terminal output. Everything printed is plain text: brackets in a user's row are never markup."""

__lazy_modules__ = ["datasets.utils", "rich.progress", "transformers.utils"]

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from datasets.utils import logging as datasets_logging
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn, TimeRemainingColumn
from transformers.utils import logging as transformers_logging

console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, quiet=os.environ.get("RANK", "0") != "0")
_bar_shown: ContextVar[bool] = ContextVar("bar_shown", default=False)
_CONTROL = dict.fromkeys([*range(9), *range(11, 32), *range(127, 160)], "\N{REPLACEMENT CHARACTER}")


def printable(text: str) -> str:
    """Without the control characters through which a text could steer the terminal."""
    return text.translate(_CONTROL)


def say(message: str) -> None:
    console.print(printable(message))


def silence_libraries() -> Callable[[], None]:
    """Turn off the libraries' notices and progress bars. Returns the function that puts them back."""
    loggers = [
        logging.getLogger(name) for name in ("datasets", "transformers", "huggingface_hub", "sentence_transformers")
    ]
    with_bars = [library for library in (datasets_logging, transformers_logging) if library.is_progress_bar_enabled()]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.ERROR)
    for library in with_bars:
        library.disable_progress_bar()

    def restore() -> None:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
        for library in with_bars:
            library.enable_progress_bar()

    return restore


@contextmanager
def quiet() -> Iterator[None]:
    """Print nothing, and let the libraries print nothing."""
    restore = silence_libraries()
    was_quiet, console.quiet = console.quiet, True
    try:
        yield
    finally:
        console.quiet = was_quiet
        restore()


@contextmanager
def progress(description: str, total: float) -> Iterator[Callable[[float], None]]:
    """A bar, and the function that advances it. Inside another bar, or outside a terminal, nothing is drawn."""
    if _bar_shown.get() or console.quiet or not (console.is_terminal or console.is_jupyter):
        yield lambda amount: None
        return
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    token = _bar_shown.set(True)
    try:
        with Progress(*columns, TimeElapsedColumn(), TimeRemainingColumn(), console=console, transient=True) as bar:
            task = bar.add_task(description, total=total)
            yield lambda amount: bar.advance(task, amount)
    finally:
        _bar_shown.reset(token)
