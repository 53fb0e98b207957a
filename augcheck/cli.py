"""What the commands share: flags from dataclasses, and failures as one line."""

import argparse
import dataclasses
import gc
import io
import json
import logging
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn, TypeVar

from augcheck.console import printable
from augcheck.errors import UserError, require, unknown

_Flags = TypeVar("_Flags")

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
    logging.getLogger("sentence_transformers").setLevel(logging.ERROR)


def collect_garbage_rarely() -> None:
    """Importing torch and transformers makes millions of objects, which the default threshold rescans for a second."""
    gc.set_threshold(200_000, 20, 20)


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


def given_flags(
    classes: Sequence[type], argv: Sequence[str], description: str | None = None
) -> tuple[dict[str, Any], list[str]]:
    """The values of the flags that `argv` names, without defaults, and the words that belong to none of `classes`."""
    parser = parser_for(classes, description)
    parser.parse_known_args(argv)  # --help shows the defaults, so it has to come before they are taken away
    for action in parser._actions:
        action.default = argparse.SUPPRESS
    given, rest = parser.parse_known_args(argv)
    return vars(given), rest


def typed_values(classes: Sequence[type], values: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Values from a recipe or from Python, converted and checked as their flags are, and those that have no flag."""
    actions = {name[2:]: action for action in parser_for(classes)._actions for name in action.option_strings}
    typed, rest = {}, {}
    for name, value in values.items():
        if value is None or (isinstance(value, list | tuple) and not value):
            continue
        action = actions.get(name)
        if action is None:
            rest[name] = value
        elif action.nargs == "+":
            items = value if isinstance(value, list | tuple) else [value]
            typed[action.dest] = [_typed(name, action, item) for item in items]
        else:
            typed[action.dest] = _typed(name, action, value)
    return typed, rest


def _typed(name: str, action: Any, value: Any) -> Any:
    if isinstance(value, list | tuple):
        require(len(value) == 1, f"{name} takes one value, not {len(value)}.")
        value = value[0]
    if isinstance(value, bool) and action.choices and "no" in action.choices:
        value = "yes" if value else "no"
    text = json.dumps(value) if isinstance(value, dict) else str(value)
    try:
        converted = action.type(text) if action.type else action.const
    except (ValueError, TypeError, argparse.ArgumentTypeError):
        raise UserError(f"{name} cannot be {text!r}. See --help.") from None
    if action.choices and converted not in action.choices:
        raise unknown(f"value of {name}", text, map(str, action.choices))
    return converted


def from_values(cls: type[_Flags], values: Mapping[str, Any]) -> _Flags:
    """A dataclass of flags, with those of `values` that are its own."""
    own = {field.name for field in dataclasses.fields(cls)}  # type: ignore[arg-type]
    return cls(**{name: value for name, value in values.items() if name in own})


def run(main: Callable[..., int | None], *classes: type, description: str | None, keep_rest: bool = False) -> NoReturn:
    """Call `main` with one parsed object per dataclass, then with the other flags if `keep_rest`, and exit."""

    def parse_and_call() -> int | None:
        parser = parser_for(classes, description)
        *parsed, rest = parser.parse_args_into_dataclasses(return_remaining_strings=True, look_for_args_file=False)
        if rest and not keep_rest:
            parser.error(f"unknown flag or stray value: {' '.join(rest)}")
        return main(*parsed, rest) if keep_rest else main(*parsed)

    run_command(parse_and_call)


def run_command(command: Callable[[], int | None]) -> NoReturn:
    """Call `command` and exit. What the user can mend ends it with one line."""
    quieten_libraries()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a pipe's encoding may lack a character of some row
    collect_garbage_rarely()
    try:
        status = command()
    except (UserError, OSError) as error:
        print(f"error: {printable(' '.join(str(error).split()))}", file=sys.stderr)
        status = 1
    except KeyboardInterrupt:
        print("Interrupted. Finished work is kept: the same command continues from it.", file=sys.stderr)
        status = 130
    gc.freeze()  # spares the interpreter a last collection of all those objects
    sys.exit(status or 0)
