"""Settings are dataclasses. The command line, a recipe and Python all build them through `typed_values`."""

import argparse
import dataclasses
import json
import typing
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

from augcheck.errors import UserError, require, unknown

_TRUTH = dict.fromkeys(["true", "t", "yes", "y", "1"], True) | dict.fromkeys(["false", "f", "no", "n", "0"], False)


def flag(default: Any, help: str, choices: Sequence[str] | None = None) -> Any:
    """A dataclass field that is also a flag."""
    metadata = {"help": help, "choices": choices}
    if isinstance(default, list):
        return dataclasses.field(default_factory=default.copy, metadata=metadata)
    return dataclasses.field(default=default, metadata=metadata)


class _Setting(NamedTuple):
    name: str
    kind: type  # of one value: str, int, float or bool
    is_list: bool
    choices: Sequence[str] | None
    help: str

    def convert(self, value: Any) -> Any:
        items = value if isinstance(value, list | tuple) else [value]
        if self.is_list:
            return [self._convert_one(item) for item in items]
        require(len(items) == 1, f"{self.name} takes one value, not {len(items)}.")
        return self._convert_one(items[0])

    def _convert_one(self, value: Any) -> Any:
        if isinstance(value, bool) and "no" in (self.choices or ()):
            value = "yes" if value else "no"
        text = as_text(value)
        if self.choices and text not in self.choices:
            raise unknown(f"value of {self.name}", text, self.choices)
        try:
            return _TRUTH[text.lower()] if self.kind is bool else self.kind(text)
        except ValueError, KeyError:
            raise UserError(f"{self.name} cannot be {text!r}. See --help.") from None


def as_text(value: Any) -> str:
    """A value as it would be typed after its flag."""
    return json.dumps(value) if isinstance(value, dict) else str(value)


def _settings(cls: Any) -> list[_Setting]:
    settings, defaults, hints = [], cls(), typing.get_type_hints(cls)
    for field in dataclasses.fields(cls):
        hint = hints[field.name]
        kind: Any = next(iter(typing.get_args(hint)), hint)  # the first of `int | None` or `list[int]`
        is_list = typing.get_origin(hint) is list
        default = getattr(defaults, field.name)
        shown = " ".join(map(str, default)) if is_list else default
        help = (
            field.metadata["help"] if shown in (None, "") or shown is False else f"{field.metadata['help']} [{shown}]"
        )
        settings.append(_Setting(field.name, kind, is_list, field.metadata["choices"], help))
    return settings


def typed_values(classes: Sequence[type], values: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The values that are settings of `classes`, each checked and in its type, and those that are not."""
    settings = {setting.name: setting for cls in classes for setting in _settings(cls)}
    typed, rest = {}, {}
    for spelled, value in values.items():
        name = spelled.replace("-", "_")
        if value is None or (isinstance(value, list | tuple) and not value):
            continue
        if name in settings:
            typed[name] = settings[name].convert(value)
        else:
            rest[name] = value
    return typed, rest


def from_values[Settings](cls: type[Settings], values: Mapping[str, Any]) -> Settings:
    """A dataclass of settings, with those of `values` that are its own."""
    return cls(**{setting.name: values[setting.name] for setting in _settings(cls) if setting.name in values})


def refuse(message: str) -> NoReturn:
    """Stands in for a parser's `error`, which would print the usage and exit."""
    raise UserError(f"{message[:1].upper()}{message[1:]}. See --help.")


def given_flags(
    classes: Sequence[type], argv: Sequence[str], description: str | None = None
) -> tuple[dict[str, Any], list[str]]:
    """The values of the flags that `argv` names, and the words that belong to none of `classes`.

    Flags are spelled as for HfArgumentParser, which is not used because importing it takes a second.
    """
    parser = argparse.ArgumentParser(
        description=description,
        epilog="Defaults are in square brackets.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.error = refuse  # type: ignore[method-assign]
    for cls in classes:
        group = parser.add_argument_group(getattr(cls, "_argument_group_name", None))
        for setting in _settings(cls):
            shape: dict[str, Any] = {"nargs": "+"} if setting.is_list else {}
            if setting.kind is bool:
                shape = {"nargs": "?", "const": True}
            values = "{" + ",".join(setting.choices) + "}" if setting.choices else None
            group.add_argument(f"--{setting.name}", help=setting.help.replace("%", "%%"), metavar=values, **shape)
            if "_" in setting.name:
                group.add_argument(f"--{setting.name.replace('_', '-')}", help=argparse.SUPPRESS, **shape)
    given, rest = parser.parse_known_args(argv)
    return typed_values(classes, vars(given))[0], rest
