"""The one exception that commands show as a single line."""

import difflib
from collections.abc import Iterable, Sequence


class UserError(Exception):
    """Something that the user can mend. The message names the cause and the remedy."""


def unknown(kind: str, name: str, choices: Iterable[str]) -> UserError:
    choices = list(choices)
    close = difflib.get_close_matches(name.lower(), choices, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return UserError(f"Unknown {kind} {name!r}.{hint} Choose from: {listing(choices, 30)}.")


def listing(items: Sequence[object], limit: int = 8) -> str:
    """The first few items, and how many more there are."""
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(map(str, items[:limit])) + more


def brief(error: BaseException) -> str:
    """A library's exception as part of a one-line message."""
    text = " ".join(str(error).split())
    if isinstance(error, UserError):
        return text
    return f"{type(error).__name__}: {text[:240]}" if text else type(error).__name__


def require(condition: object, message: str) -> None:
    if not condition:
        raise UserError(message)
