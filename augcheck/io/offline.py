"""Do not wait long for the Hub: go straight to the cache without a connection, and give up on a silent one."""

__lazy_modules__ = ["huggingface_hub"]

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from huggingface_hub import constants, get_session

_SILENCE = 120  # seconds


@contextmanager
def time_limited() -> Iterator[None]:
    """Give a timeout to the Hub client's requests that have none, which is all of them except file downloads."""

    def limit(request: Any) -> None:
        given = request.extensions.get("timeout", {})
        request.extensions["timeout"] = {
            key: given.get(key) or _SILENCE for key in ("connect", "read", "write", "pool")
        }

    hooks = get_session().event_hooks["request"]
    hooks.append(limit)
    try:
        yield
    finally:
        hooks.remove(limit)


@contextmanager
def offline_if_unreachable(name: str) -> Iterator[None]:
    """Wrap the loading of a model or dataset. Offline, the client would retry each file for half a minute."""
    switches: list[Any] = []
    if not (constants.HF_HUB_OFFLINE or Path(name).exists() or _hub_answers()):
        # datasets copies the setting when it is imported.
        switches = [m for m in (constants, sys.modules.get("datasets.config")) if m and not m.HF_HUB_OFFLINE]
    for module in switches:
        module.HF_HUB_OFFLINE = True
    try:
        with time_limited():
            yield
    finally:
        for module in switches:
            module.HF_HUB_OFFLINE = False


def _hub_answers() -> bool:
    try:
        get_session().head(constants.ENDPOINT, timeout=10, follow_redirects=False)
    except Exception:  # whichever type its HTTP library raises
        return False
    return True
