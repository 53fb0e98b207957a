"""Terminal output. Everything printed is plain text: brackets in a user's row are never markup."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn, TimeRemainingColumn

console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, quiet=os.environ.get("RANK", "0") != "0")
_bar_shown: ContextVar[bool] = ContextVar("bar_shown", default=False)
_CONTROL = dict.fromkeys([*range(9), *range(11, 32), *range(127, 160)], "\N{REPLACEMENT CHARACTER}")


def printable(text: str) -> str:
    """Without the control characters through which a text could steer the terminal."""
    return text.translate(_CONTROL)


def say(message: str) -> None:
    console.print(printable(message))


@contextmanager
def quiet() -> Iterator[None]:
    """Print nothing, and let the libraries draw no progress bars."""
    from datasets.utils import logging as datasets_logging
    from transformers.utils import logging as transformers_logging

    libraries = datasets_logging, transformers_logging
    before = [(library.is_progress_bar_enabled(), library.get_verbosity()) for library in libraries]
    encoders = logging.getLogger("sentence_transformers")
    encoders_level = encoders.level
    encoders.setLevel(logging.ERROR)
    was_quiet, console.quiet = console.quiet, True
    for library in libraries:
        library.disable_progress_bar()
        library.set_verbosity_error()
    try:
        yield
    finally:
        console.quiet = was_quiet
        encoders.setLevel(encoders_level)
        for library, (had_bars, verbosity) in zip(libraries, before, strict=True):
            library.set_verbosity(verbosity)
            if had_bars:
                library.enable_progress_bar()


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
