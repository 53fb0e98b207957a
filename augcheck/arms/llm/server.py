"""A chat model behind an OpenAI-compatible server, reached through the official client."""

__lazy_modules__ = ["openai"]

import os
import re
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any

import openai

from augcheck.arms.llm import responses
from augcheck.arms.llm.prompts import Prompt
from augcheck.arms.llm.responses import Response
from augcheck.errors import UserError, require
from augcheck.terminal.console import say

RETRIES = 5  # with growing pauses, after a lost connection, a timeout, 408, 409, 429, 5xx, or an error under 200
FIRST_PAUSE = 0.25  # seconds, after an error under 200. The client chooses the other pauses
TIMEOUT = 300  # seconds for one reply; a local server may queue it behind the others
REASONING_TOKENS = 4096  # added to the limit for a model that thinks before it answers
_MORE_ROOM = 4  # times the limit, for a reply that was cut off
_TEMPERATURE = 0.9
_OPENAI = re.compile(r"https://([a-z]+\.)?api\.openai\.com(:443)?(/.*)?", re.I | re.A)


def key_variable(url: str) -> str:
    return "OPENAI_API_KEY" if _OPENAI.fullmatch(url) else "AUGCHECK_LLM_KEY"


class Server:
    def __init__(self, url: str, model: str, concurrency: int) -> None:
        self._url, self._model, self._concurrency = url, model, concurrency
        self._variable = key_variable(url)
        self._key = os.environ.get(self._variable, "").strip()
        require(
            self._key.isascii() and self._key.isprintable(),  # the HTTP library's error would quote it
            f"{self._variable} holds a line break or another character that no key has. Set it again.",
        )
        hooks = [] if _OPENAI.fullmatch(url) else [self._use_own_headers]
        # A redirect would take the rows and the headers to a server that the user did not name.
        http = openai.DefaultHttpxClient(follow_redirects=False, event_hooks={"request": hooks})
        self._client = openai.OpenAI(
            base_url=url,
            api_key=self._key or "none",  # the client insists on a key, though local servers need none
            max_retries=RETRIES,
            timeout=TIMEOUT,
            http_client=http,
        )
        # What the replies have taught about this server.
        self._refused_parameters: set[str] = set()
        self._reasons = False

    def _use_own_headers(self, request: Any) -> None:
        """The client fills headers from OPENAI_* variables, and any of those may be a secret."""
        request.headers.clear()
        request.headers["Host"] = request.url.netloc.decode()
        request.headers["User-Agent"] = "augcheck"
        request.headers["Accept"] = request.headers["Content-Type"] = "application/json"
        request.headers["Content-Length"] = str(len(request.content))
        if self._key:
            request.headers["Authorization"] = f"Bearer {self._key}"

    def answer(self, prompts: Sequence[Prompt], keep: Callable[[Prompt, str], None]) -> None:
        """Each reply is kept as it arrives, so a failure or an interruption loses none. A prompt may be skipped."""
        skipped = []

        def ask(prompt: Prompt) -> None:
            response = self._whole_reply(prompt)
            if response.is_declined or (len(self._key) >= 8 and self._key in response.text):
                keep(prompt, "")  # a shorter key is a placeholder, and may be a word
            elif response.is_cut_off:
                skipped.append("the reply was cut off twice")
            elif response.text.strip():
                keep(prompt, response.text)
            else:
                skipped.append(response.error or "the reply was empty")

        ask(prompts[0])  # alone, so that a wrong address, key or model costs one request
        pool = ThreadPoolExecutor(self._concurrency)
        try:
            for finished in as_completed([pool.submit(ask, prompt) for prompt in prompts[1:]]):
                finished.result()
        finally:
            pool.shutdown(cancel_futures=True)
        if skipped:
            say(f"Skipped {len(skipped):,} of {len(prompts):,} requests ({self._shown(skipped[0])}).")

    def _whole_reply(self, prompt: Prompt) -> Response:
        """A reply that is cut off is asked for once more, with more room."""
        for_reasoning = REASONING_TOKENS if self._reasons else 0
        response = self._despite_errors(prompt, prompt.max_tokens + for_reasoning)
        if not response.is_cut_off:
            return response
        if response.has_reasoning:
            self._reasons, for_reasoning = True, for_reasoning + REASONING_TOKENS
        return self._despite_errors(prompt, _MORE_ROOM * prompt.max_tokens + for_reasoning)

    def _despite_errors(self, prompt: Prompt, limit: int) -> Response:
        """An error that concerns this prompt alone is returned. Any other that lasts ends the command."""
        tries = 0
        while True:
            wanted = {
                "max_tokens": limit,
                "temperature": 0 if prompt.seed is None else _TEMPERATURE,
                "seed": prompt.seed,
            }
            sent = {name: v for name, v in wanted.items() if v is not None and name not in self._refused_parameters}
            # OpenAI's newer models know only this name, and Ollama only the other.
            response = self._request(prompt, sent if "max_tokens" in sent else sent | {"max_completion_tokens": limit})
            if not response.error or response.is_declined or response.is_too_long:
                return response
            refused = {name for name in sent if name in response.error.lower()}
            if refused and response.status in (200, 400, 422):
                self._refused_parameters |= refused
            elif response.status == 200 and tries < RETRIES:  # the client repeats the other failures itself
                time.sleep(FIRST_PAUSE * 2**tries)
                tries += 1
            else:
                raise self._failure(f"answered {response.status}", response.error, self._remedy(response.status))

    def _request(self, prompt: Prompt, parameters: dict[str, Any]) -> Response:
        body = {"model": self._model, "messages": prompt.messages, **parameters}
        try:
            status, content = 200, self._client.post("/chat/completions", body=body, cast_to=str)
        except openai.APIStatusError as error:
            if error.response.has_redirect_location:
                target = error.response.headers["Location"]
                raise self._failure("redirects", f"to {target}", "Give --llm_url the final address.") from None
            status, content = error.status_code, error.response.text
        except (openai.OpenAIError, ValueError) as error:
            raise self._failure("gave no answer", str(error), "Check --llm_url, and that the server runs.") from None
        response = responses.read(status, content)
        if response is None:
            raise self._failure("did not answer as a chat server does", content, "Check --llm_url: most end in /v1.")
        return response

    def _shown(self, detail: str) -> str:
        """Servers quote a wrong key, so it is taken out here, and callers do not chain the original error."""
        if self._key:
            detail = detail.replace(self._key, "***")
        return " ".join(detail.split())[:240]

    def _failure(self, what: str, detail: str, remedy: str) -> UserError:
        return UserError(f"{self._url} {what} ({self._shown(detail)}). {remedy} The replies so far are kept.")

    def _remedy(self, status: int) -> str:
        if status in (401, 403):
            return f"Check the key in {self._variable}."
        if status == 429:
            return "Check your quota, or lower --llm_concurrency."
        if status == 200 or status >= 500:
            return "Check --llm_url, or repeat the command when the server is well again."
        return "Check --llm_model, and --llm_url: most end in /v1."
