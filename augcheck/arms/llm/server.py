"""A chat model behind an OpenAI-compatible server, reached through the official client."""

__lazy_modules__ = ["openai"]

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any

import openai

from augcheck.arms.llm.prompts import Prompt
from augcheck.errors import UserError

RETRIES = 5  # by the client, with growing pauses, after a lost connection, a timeout, 408, 409, 429 or 5xx
TIMEOUT = 300  # seconds for one reply; a local server may queue it behind the others
REASONING_TOKENS = 4096  # added to the limit for a model that thinks before it answers
_TEMPERATURE = 0.9


class Server:
    def __init__(self, url: str, model: str, concurrency: int) -> None:
        self._url, self._model, self._concurrency = url, model, concurrency
        self._key = os.environ.get("OPENAI_API_KEY", "").strip()
        if not (self._key.isascii() and self._key.isprintable()):  # the HTTP library's error would quote it
            raise UserError("OPENAI_API_KEY holds a line break or another character that no key has. Set it again.")
        # The client insists on a key, though local servers need none.
        self._client = openai.OpenAI(base_url=url, api_key=self._key or "none", max_retries=RETRIES, timeout=TIMEOUT)
        # What the replies have taught about this server.
        self._refused_parameters: set[str] = set()
        self._reasons = False

    def answer(self, prompts: Sequence[Prompt], keep: Callable[[Prompt, str], None]) -> None:
        """Each reply is kept as it arrives, so a failure or an interruption loses none."""

        def ask(prompt: Prompt) -> None:
            keep(prompt, self._reply(prompt))

        ask(prompts[0])  # alone, so that a wrong address, key or model costs one request
        pool = ThreadPoolExecutor(self._concurrency)
        try:
            for finished in as_completed([pool.submit(ask, prompt) for prompt in prompts[1:]]):
                finished.result()
        finally:
            pool.shutdown(cancel_futures=True)

    def _reply(self, prompt: Prompt) -> str:
        had_room_to_reason = self._reasons
        completion = self._completion(prompt, prompt.max_tokens + (REASONING_TOKENS if had_room_to_reason else 0))
        if completion is None:
            return ""
        choices = getattr(completion, "choices", None)
        if not choices or getattr(choices[0], "message", None) is None:
            raise UserError(f"{self._url} did not answer as a chat server does. Check --llm_url: most end in /v1.")
        choice = choices[0]
        if choice.finish_reason == "length" and not had_room_to_reason and _has_reasoning(completion):
            self._reasons = True
            return self._reply(prompt)
        text = choice.message.content
        if choice.finish_reason in ("length", "content_filter") or choice.message.refusal or not isinstance(text, str):
            return ""
        if len(self._key) >= 8 and self._key in text:  # a shorter key is a placeholder, and may be a word
            return ""
        return text.encode(errors="replace").decode()  # JSON can carry half of a surrogate pair

    def _completion(self, prompt: Prompt, limit: int) -> Any:
        """The server's answer, or None if its content filter refused the prompt."""
        wanted = {"max_tokens": limit, "temperature": 0 if prompt.seed is None else _TEMPERATURE, "seed": prompt.seed}
        sent: dict[str, Any] = {k: v for k, v in wanted.items() if v is not None and k not in self._refused_parameters}
        if "max_tokens" not in sent:  # OpenAI's newer models know only this name, and Ollama only the other
            sent["max_completion_tokens"] = limit
        messages: Any = prompt.messages
        try:
            return self._client.chat.completions.create(model=self._model, messages=messages, **sent)
        except openai.APIStatusError as error:
            if error.code in ("content_filter", "content_policy_violation", "invalid_prompt"):
                return None
            unsupported = {name for name in wanted if name in sent and name in error.message}
            if error.status_code in (400, 422) and unsupported:
                self._refused_parameters |= unsupported
                return self._completion(prompt, limit)
            raise self._failure(f"answered {error.status_code}", error, _remedy(error.status_code)) from None
        except (openai.OpenAIError, ValueError) as error:
            raise self._failure("gave no answer", error, "Check --llm_url, and that the server runs.") from None

    def _failure(self, what: str, error: Exception, remedy: str) -> UserError:
        """Servers quote a wrong key, so it is taken out here, and callers do not chain the original error."""
        detail = " ".join(str(error).split())
        if self._key:
            detail = detail.replace(self._key, "***")
        return UserError(f"{self._url} {what} ({detail[:240]}). {remedy} The replies so far are kept.")


def _has_reasoning(completion: Any) -> bool:
    message = completion.choices[0].message
    counted = getattr(getattr(completion.usage, "completion_tokens_details", None), "reasoning_tokens", 0)
    apart = getattr(message, "reasoning_content", None) or getattr(message, "reasoning", None)
    return bool(counted or apart or "<think" in str(message.content))


def _remedy(status: int) -> str:
    if status in (401, 403):
        return "Check the key in OPENAI_API_KEY."
    if status == 429:
        return "Check your quota, or lower --llm_concurrency."
    if status >= 500:
        return "Repeat the command when the server is well again."
    return "Check --llm_model, and --llm_url: most end in /v1."
