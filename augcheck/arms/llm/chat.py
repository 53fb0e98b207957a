"""A chat model whose replies are kept on disk, so that none is paid for twice."""

import hashlib
import json
import os
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

from augcheck.arms.llm.local import LocalModel
from augcheck.arms.llm.prompts import Prompt
from augcheck.arms.llm.server import Server
from augcheck.io import resources, store


def cache_folder() -> Path:
    return Path(os.environ.get("AUGCHECK_LLM_CACHE") or resources.cache_dir() / "replies")


class Chat:
    """The model behind `url`, or a local one without it. Nothing is loaded or contacted until a reply is missing."""

    def __init__(self, model: str, url: str | None, precision: str, concurrency: int) -> None:
        self.model, self.url, self._precision, self._concurrency = model, url, precision, concurrency
        self._identity = [url.rstrip("/"), model] if url else [store.identify(model), precision]

    @cached_property
    def _answer(self) -> Callable[[Sequence[Prompt], Callable[[Prompt, str], None]], None]:
        if self.url:
            return Server(self.url, self.model, self._concurrency).answer
        return LocalModel(self.model, self._precision).answer

    def __call__(self, prompts: Sequence[Prompt]) -> list[str | None]:
        """The reply to each prompt. It is empty if the model declined, and None if the server had to skip it."""
        if missing := self.unanswered(prompts):
            cache_folder().mkdir(mode=0o700, parents=True, exist_ok=True)  # replies resemble the user's rows
            self._answer(missing, self._keep)
        return [self._kept(prompt) for prompt in prompts]

    def unanswered(self, prompts: Sequence[Prompt]) -> list[Prompt]:
        return [prompt for prompt in dict.fromkeys(prompts) if self._kept(prompt) is None]

    def _file(self, prompt: Prompt) -> Path:
        name = hashlib.sha256(json.dumps([self._identity, prompt]).encode()).hexdigest()
        return cache_folder() / name[:2] / f"{name}.json"

    def _keep(self, prompt: Prompt, reply: str) -> None:
        store.write_json(self._file(prompt), {"reply": reply, "declined": not reply})

    def _kept(self, prompt: Prompt) -> str | None:
        try:
            kept = json.loads(self._file(prompt).read_bytes())
            # Release 0.2.1 wrote no "declined", and kept failures as empty replies.
            return kept["reply"] if kept["reply"] or kept["declined"] else None
        except FileNotFoundError, ValueError, KeyError, TypeError:  # a damaged reply is asked for again
            return None
