"""Without a connection, go straight to the cache. The Hub client would first retry each file for half a minute."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


@contextmanager
def offline_if_unreachable(name: str) -> Iterator[None]:
    """Around the loading of a model or dataset, which is a local path or a Hub id."""
    from huggingface_hub import constants

    switches: list[Any] = []
    if not (constants.HF_HUB_OFFLINE or Path(name).exists() or _hub_answers()):
        # datasets copies the setting when it is imported.
        switches = [m for m in (constants, sys.modules.get("datasets.config")) if m and not m.HF_HUB_OFFLINE]
    for module in switches:
        module.HF_HUB_OFFLINE = True
    try:
        yield
    finally:
        for module in switches:
            module.HF_HUB_OFFLINE = False


def _hub_answers() -> bool:
    from huggingface_hub import constants, get_session

    try:
        get_session().head(constants.ENDPOINT, timeout=10, follow_redirects=False)
    except Exception:  # whichever type its HTTP library raises
        return False
    return True
