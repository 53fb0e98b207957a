"""Publish augmented sets as configs of one dataset repository, with a card."""

__lazy_modules__ = ["datasets", "huggingface_hub", "huggingface_hub.errors"]

import json
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from datasets import load_from_disk
from huggingface_hub import DatasetCard, HfApi, HfFileSystem
from huggingface_hub.errors import HfHubHTTPError

from augcheck.arms.sets import AugmentedSet
from augcheck.data.corpus import Corpus
from augcheck.errors import UserError, brief, require
from augcheck.io import store
from augcheck.io.offline import time_limited

_PAUSES = 0.5, 1, 2, 4, 8  # seconds before each further try

_INTRODUCTION = """# Augmented training data

Made with augcheck, one config per task and method. The texts are edited by programs and models. Each label is copied
from the source row and has not been checked against the new text. `source_index` is the row in the source's training
data, and `original_text` is the text before the edit.
"""


@contextmanager
def _talking_to(repo: str) -> Iterator[None]:
    try:
        with time_limited():
            yield
    except UserError:
        raise
    except Exception as error:  # the Hub client and its HTTP library have many types
        raise UserError(
            f"Could not push to {repo} ({brief(error)}). Check the connection and `hf auth login`, then repeat the "
            "command: finished sets are on disk and are not made again."
        ) from error


def _despite_conflicts(commit: Callable[[], object]) -> None:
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


def check_flags(repo: str | None, push: bool, public: bool) -> None:
    require(push or not (repo or public), "--hub_dataset_id and --public go with --push_to_hub.")
    require(
        not push or re.fullmatch(r"[\w.-]+/[\w.-]+", repo or ""), "--push_to_hub needs --hub_dataset_id OWNER/NAME."
    )


def push(sets: Sequence[AugmentedSet], corpus: Corpus, repo: str, public: bool) -> list[str]:
    """Push each set with its part of the card, and return the names of the configs."""
    api = HfApi()
    with _talking_to(repo):
        api.create_repo(repo, repo_type="dataset", private=not public, exist_ok=True)
        # `private` is ignored for a repository that exists, so ask what it is.
        private = api.dataset_info(repo).private
        require(private or public, f"{repo} is public. Add --public to publish there, or name another repository.")
        require(
            not (private and public),
            f"{repo} is private, and --public would not change that. Leave the flag out, or make it public on the Hub.",
        )
        for made in sets:
            rows = load_from_disk(str(made.folder))
            _despite_conflicts(partial(rows.push_to_hub, repo, _config(made), split="train", private=not public))
            _despite_conflicts(partial(_describe, made, corpus, repo))
    return [_config(made) for made in sets]


def _config(made: AugmentedSet) -> str:
    return f"{store.slug(made.manifest.settings['task'])}-{made.folder.name}"


def _describe(made: AugmentedSet, corpus: Corpus, repo: str) -> None:
    """Rewrite this config's section of the card, and keep the rest."""
    api, config, info = HfApi(), _config(made), made.manifest.info
    head = api.dataset_info(repo).sha
    card = DatasetCard(HfFileSystem(skip_instance_cache=True).read_text(f"datasets/{repo}@{head}/README.md", "utf-8"))
    # Protected phrases are often names, and one that no row contains would be published by the card alone.
    settings = made.recipe | {"protect": f"{len(made.recipe['protect'])} phrases"}
    facts = {
        "method": made.method,
        "settings": {name: value for name, value in settings.items() if not name.endswith("llm_url")},
        "labels": corpus.target.names,
        "counts": {name: info[name] for name in ("rows", "changed", "unchanged", "repeats")},
        "augcheck": made.manifest.versions["augcheck"],
    }
    # JSON in a code block, so that users' labels stay text. Without "<" they cannot imitate the markers either.
    block = json.dumps(facts, indent=2, ensure_ascii=False).replace("<", "\\u003c")
    credit = corpus.credit or "The uploader's own choice of data. Its licence is not recorded here: ask before reuse."
    opening, closing = f"<!-- augcheck:{config} -->", f"<!-- /augcheck:{config} -->"
    section = (
        f"{opening}\n## `{config}`\n\nSource: {credit}\n\n```json\n{block}\n```\n\n```python\n"
        f'from datasets import load_dataset\n\nrows = load_dataset("{repo}", "{config}", split="train")\n```\n{closing}'
    )
    before, _, rest = (card.text.strip() or _INTRODUCTION).partition(opening)
    card.text = f"{before.rstrip()}\n\n{section}{rest.partition(closing)[2]}\n"
    card.push_to_hub(repo, repo_type="dataset", commit_message=f"Describe {config}", parent_commit=head)
