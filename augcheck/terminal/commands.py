"""What the commands share: quiet libraries, parsed flags, and failures as one line."""

__lazy_modules__ = ["datasets"]

import gc
import io
import logging
import os
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

import datasets

from augcheck.errors import UserError
from augcheck.terminal.console import printable, silence_libraries
from augcheck.terminal.flags import from_values, given_flags, refuse

# Progress bars, load reports and retry notices of the libraries would bury our own lines. Users' settings win.
_QUIET = {
    "TRANSFORMERS_VERBOSITY": "error",
    "DATASETS_VERBOSITY": "error",
    "HF_HUB_VERBOSITY": "error",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "HF_DATASETS_DISABLE_PROGRESS_BARS": "1",
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
}


def quieten_libraries() -> None:
    """They read these variables when they are imported. Python 3.14 has no lazy imports, so there that is past."""
    if sys.version_info < (3, 15) and _QUIET.keys().isdisjoint(os.environ):
        silence_libraries()
        datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False
    for name, value in _QUIET.items():
        os.environ.setdefault(name, value)
    logging.getLogger("sentence_transformers").setLevel(logging.ERROR)


def collect_garbage_rarely() -> None:
    """Importing torch and transformers makes millions of objects, which the default threshold rescans for a second."""
    gc.set_threshold(200_000, 20, 20)


def call(
    main: Callable[..., None],
    classes: Sequence[type],
    argv: Sequence[str],
    description: str | None,
    keep_rest: bool = False,
) -> None:
    """Call `main` with one object for each dataclass of settings, and then with the other flags if `keep_rest`."""
    given, rest = given_flags(classes, argv, description)
    settings: list[object] = [from_values(cls, given) for cls in classes]
    if keep_rest:
        settings.append(rest)
    elif rest:
        refuse(f"unknown flag or stray value: {' '.join(rest)}")
    main(*settings)


def run(main: Callable[..., None], *classes: type, description: str | None, keep_rest: bool = False) -> NoReturn:
    """Run a script on its command line, and exit."""
    run_command(lambda: call(main, classes, sys.argv[1:], description, keep_rest))


def run_command(command: Callable[[], None]) -> NoReturn:
    """Call `command` and exit. What the user can mend ends it with one line."""
    quieten_libraries()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a pipe's encoding may lack a character of some row
    collect_garbage_rarely()
    status = 0
    try:
        command()
    except (UserError, OSError) as error:
        print(f"error: {printable(' '.join(str(error).split()))}", file=sys.stderr)
        status = 1
    except KeyboardInterrupt:
        print("Interrupted. Finished work is kept: the same command continues from it.", file=sys.stderr)
        status = 130
    if "triton" not in sys.modules:  # it would report its own objects as leaked
        gc.freeze()  # spares the interpreter a last collection
    sys.exit(status)
