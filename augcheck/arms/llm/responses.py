"""Read a chat server's response. Servers that call themselves OpenAI-compatible differ in its shape."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

_FINISHED = "", "stop", "eos", "eos_token", "end_turn", "stop_sequence", "complete", "completed"
_CUT_OFF = "length", "model_length", "max_tokens"
_FILTERED = re.compile(r"content_filter|content_policy_violation|invalid_prompt")
_TOO_LONG = re.compile(
    r"context[ _-]?(length|size|window|limit)|maximum (model |prompt |input |sequence )?length|max_model_len"
    r"|(prompt|input|message|request|string)\b.{0,40}\b(too (long|large)|exceed)|too many (input )?tokens"
    r"|`inputs`.{0,40} must (be <=|have less)",
    re.I,
)


@dataclass(frozen=True)
class Response:
    status: int
    text: str = ""  # the reply
    error: str = ""  # what went wrong, in the server's words
    is_cut_off: bool = False
    is_declined: bool = False
    has_reasoning: bool = False

    @property
    def is_too_long(self) -> bool:
        return self.status == 413 or (self.status in (200, 400, 422, 500) and bool(_TOO_LONG.search(self.error)))


def read(status: int, content: str) -> Response | None:
    """None if the response is neither a reply nor an error."""
    body: Any = content
    with suppress(ValueError):
        body = json.loads(content)
    match body:
        case {"choices": [{"message": dict()} as choice, *_]} if status == 200 and not body.get("error"):
            return _reply(choice, body.get("usage"))
    error = _words(body)
    if status == 200 and not error:
        return None
    return Response(status, error=error or content or "no message", is_declined=bool(_FILTERED.search(error)))


def _reply(choice: dict[str, Any], usage: Any) -> Response:
    message, reason = choice["message"], str(choice.get("finish_reason") or "").lower()
    if message.get("refusal") or reason in ("content_filter", "refusal", "safety"):
        return Response(200, is_declined=True)
    if choice.get("error") or reason not in (*_FINISHED, *_CUT_OFF):
        return Response(200, error=_words(choice.get("error")) or f"the reply ended with finish_reason {reason}")
    content = message.get("content")
    has_reasoning = bool(message.get("reasoning_content") or message.get("reasoning"))
    has_reasoning |= bool(re.search(r"<think|'type': '(thinking|reasoning)'", str(content)))
    match usage:
        case {"completion_tokens_details": {"reasoning_tokens": int(count)}} if count:
            has_reasoning = True
    text = _text(content).encode(errors="replace").decode()  # JSON can carry half of a surrogate pair
    return Response(200, text, is_cut_off=reason in _CUT_OFF, has_reasoning=has_reasoning)


def _text(content: Any) -> str:
    """A reply's content is a text, or a list of parts of which some are reasoning."""
    match content:
        case str():
            return content
        case list():
            return "".join(map(_text, content))
        case {"text": text} if content.get("type", "text") in ("text", "output_text"):
            return _text(text)
    return ""


def _words(error: Any) -> str:
    """An error's message, code and parameter, but not the copy of the request that some servers add."""
    if isinstance(error, dict):
        keys = "error", "errors", "detail", "message", "msg", "code", "param", "loc"
        error = [error.get(key) for key in keys]
    if isinstance(error, list):
        return " ".join(filter(None, map(_words, error)))
    return " ".join(error.split()) if isinstance(error, str) else ""
