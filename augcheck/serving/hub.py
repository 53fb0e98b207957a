"""A saved classifier to the Hub and back."""

__lazy_modules__ = ["augcheck.nn.loading", "huggingface_hub", "huggingface_hub.errors", "huggingface_hub.utils"]

import json
from dataclasses import asdict, replace
from pathlib import Path

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, hf_hub_download, snapshot_download
from huggingface_hub.errors import RemoteEntryNotFoundError
from huggingface_hub.utils import disable_progress_bars

from augcheck.errors import UserError
from augcheck.io import store
from augcheck.io.hub import CARD, REPO_ID, despite_conflicts, pushing_to
from augcheck.learners.saved import KIND
from augcheck.nn.loading import fetching


def push(folder: Path, repo: str, public: bool) -> None:
    """Send the classifier and its card in one commit. Any other file in the folder stays here."""
    manifest = store.read(folder, KIND)
    store.verify(folder)
    # Loading needs no settings, and they can hold protected phrases and the address of a chat model's server.
    files: dict[str, Path | bytes] = {store.MANIFEST: json.dumps(asdict(replace(manifest, settings={}))).encode()}
    files |= {name: folder / name for name in (*manifest.files, CARD)}

    def commit(api: HfApi) -> None:
        there = set(api.list_repo_files(repo))
        earlier = there.intersection(_listed_files(repo)) if store.MANIFEST in there else set()
        removed = [CommitOperationDelete(name) for name in sorted(earlier - files.keys())]
        added = [CommitOperationAdd(name, content) for name, content in files.items()]
        api.create_commit(repo, [*removed, *added], commit_message="Upload the classifier")

    with pushing_to("model", repo, public) as api:
        despite_conflicts(lambda: commit(api))


def model_folder(model: str | Path) -> Path:
    """The folder of this name or, for a Hub id, that of the download. A name in a folder that exists is a path."""
    if not isinstance(model, str) or not REPO_ID.fullmatch(model) or Path(model).parent.exists():
        return Path(model)
    with fetching(model), disable_progress_bars():
        try:
            files = _listed_files(model)
        except RemoteEntryNotFoundError:
            raise UserError(f"{model} is no classifier that augcheck pushed: it has no {store.MANIFEST}.") from None
        return Path(snapshot_download(model, allow_patterns=[store.MANIFEST, *files]))


def _listed_files(repo: str) -> list[str]:
    return store.read(Path(hf_hub_download(repo, store.MANIFEST)).parent, KIND).files
