"""What the commands share: flags from dataclasses, and failures as one line."""

import argparse
import dataclasses
import gc
import io
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from augcheck.console import printable
from augcheck.errors import UserError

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
    """They read these variables when they are imported."""
    for name, value in _QUIET.items():
        os.environ.setdefault(name, value)


def flag(default: Any, help: str, **options: Any) -> Any:
    """A dataclass field that is also a flag. `options` go to argparse."""
    metadata = {"help": help.replace("%", "%%"), **options}
    if isinstance(default, list | dict):
        return dataclasses.field(default_factory=default.copy, metadata=metadata)
    return dataclasses.field(default=default, metadata=metadata)


def parser_for(classes: Sequence[type], description: str | None = None) -> Any:
    from transformers.hf_argparser import HfArgumentParser

    class Formatter(argparse.ArgumentDefaultsHelpFormatter, argparse.RawDescriptionHelpFormatter):
        pass

    class Parser(HfArgumentParser):
        def error(self, message: str) -> NoReturn:
            raise UserError(f"{message[:1].upper()}{message[1:]}. See --help.")

    return Parser(classes, description=description, allow_abbrev=False, formatter_class=Formatter)


def run(main: Callable[..., int | None], *classes: type, description: str | None, keep_rest: bool = False) -> NoReturn:
    """Call `main` with one parsed object per dataclass, then with the other flags if `keep_rest`, and exit."""
    quieten_libraries()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a pipe's encoding may lack a character of some row
    # Importing torch and transformers makes millions of objects; the default threshold rescans them for a second.
    gc.set_threshold(200_000, 20, 20)
    try:
        parser = parser_for(classes, description)
        *parsed, rest = parser.parse_args_into_dataclasses(return_remaining_strings=True, look_for_args_file=False)
        if rest and not keep_rest:
            parser.error(f"unknown flag or stray value: {' '.join(rest)}")
        status = main(*parsed, rest) if keep_rest else main(*parsed)
    except (UserError, OSError) as error:
        print(f"error: {printable(' '.join(str(error).split()))}", file=sys.stderr)
        status = 1
    except KeyboardInterrupt:
        print("Interrupted. Finished work is kept: the same command continues from it.", file=sys.stderr)
        status = 130
    gc.freeze()  # spares the interpreter a last collection of all those objects
    sys.exit(status or 0)
