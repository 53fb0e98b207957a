"""What pushing a dataset and pushing a model share. A repository is private unless the user asks for a public one."""

__lazy_modules__ = ["huggingface_hub", "huggingface_hub.errors"]

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from huggingface_hub import HfApi
from huggingface_hub.errors import HfHubHTTPError

from augcheck.errors import UserError, brief, require
from augcheck.io.offline import time_limited

CARD = "README.md"
REPO_ID = re.compile(r"\w[\w.-]*/[\w.-]+")
_PAUSES = 0.5, 1, 2, 4, 8  # seconds before each further try


def check_hub_flags(repo_type: str, repo: str | None, push: bool, public: bool) -> None:
    id_flag = f"--hub_{repo_type}_id"
    require(push or not (repo or public), f"{id_flag} and --public go with --push_to_hub.")
    require(not push or REPO_ID.fullmatch(repo or ""), f"--push_to_hub needs {id_flag} OWNER/NAME.")


@contextmanager
def pushing_to(repo_type: str, repo: str, public: bool) -> Iterator[HfApi]:
    """Make the repository if need be. Any failure in the block becomes one line."""
    try:
        with time_limited():
            api = HfApi()
            api.create_repo(repo, repo_type=repo_type, private=not public, exist_ok=True)
            # `private` is ignored for a repository that exists, so ask what it is.
            private = api.repo_info(repo, repo_type=repo_type).private
            require(private or public, f"{repo} is public. Add --public to publish there, or name another repository.")
            require(
                not (private and public),
                f"{repo} is private, and --public would not change that. Leave the flag out, or make it public on the "
                "Hub.",
            )
            yield api
    except UserError:
        raise
    except Exception as error:  # the Hub client and its HTTP library have many types
        raise UserError(
            f"Could not push to {repo} ({brief(error)}). Check the connection and `hf auth login`, then repeat the "
            "command: finished work is on disk and is not done again."
        ) from error


def despite_conflicts(commit: Callable[[], object]) -> None:
    """Try again when the Hub answers that another commit is under way (409) or came first (412)."""
    for pause in _PAUSES:
        try:
            commit()
            return
        except HfHubHTTPError as error:
            if error.response.status_code not in (409, 412):
                raise
        time.sleep(pause)
    commit()


def with_section(card: str, name: str, section: str) -> str:
    """The card with this section written anew or added, and all else kept. Users' text in it must have no "<"."""
    opening, closing = f"<!-- augcheck:{name} -->", f"<!-- /augcheck:{name} -->"
    before, _, rest = card.strip().partition(opening)
    return f"{before.rstrip()}\n\n{opening}\n{section}\n{closing}{rest.partition(closing)[2]}\n"
