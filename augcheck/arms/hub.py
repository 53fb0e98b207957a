"""Publish augmented sets as configs of one dataset repository, with a card."""

__lazy_modules__ = ["datasets", "huggingface_hub"]

import json
from collections.abc import Sequence
from functools import partial

from datasets import load_from_disk
from huggingface_hub import DatasetCard, HfApi, HfFileSystem

from augcheck.arms.sets import AugmentedSet
from augcheck.data.corpus import Corpus
from augcheck.io import store
from augcheck.io.hub import despite_conflicts, pushing_to, with_section

_INTRODUCTION = """# Augmented training data

Made with augcheck, one config per task and method. The texts are edited by programs and models. Each label is copied
from the source row and has not been checked against the new text. `source_index` is the row in the source's training
data, and `original_text` is the text before the edit.
"""


def push(sets: Sequence[AugmentedSet], corpus: Corpus, repo: str, public: bool) -> list[str]:
    """Push each set with its part of the card, and return the names of the configs."""
    with pushing_to("dataset", repo, public):
        for made in sets:
            rows = load_from_disk(str(made.folder))
            despite_conflicts(partial(rows.push_to_hub, repo, _config(made), split="train", private=not public))
            despite_conflicts(partial(_describe, made, corpus, repo))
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
    section = (
        f"## `{config}`\n\nSource: {credit}\n\n```json\n{block}\n```\n\n```python\n"
        f'from datasets import load_dataset\n\nrows = load_dataset("{repo}", "{config}", split="train")\n```'
    )
    card.text = with_section(card.text.strip() or _INTRODUCTION, config, section)
    card.push_to_hub(repo, repo_type="dataset", commit_message=f"Describe {config}", parent_commit=head)
