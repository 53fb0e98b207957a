"""What is sent to a chat model."""

from collections.abc import Sequence
from typing import NamedTuple


class Prompt(NamedTuple):
    turns: tuple[str, ...]  # the user's and the model's in turn, starting and ending with the user's
    seed: int | None  # None asks for the likeliest reply
    max_tokens: int

    @property
    def messages(self) -> list[dict[str, str]]:
        return [{"role": "assistant" if i % 2 else "user", "content": text} for i, text in enumerate(self.turns)]


def estimated_tokens(texts: Sequence[str]) -> int:
    """A server's tokenizer is unknown. Most take about four bytes of UTF-8 for a token."""
    return sum(len(text.encode(errors="replace")) // 4 + 1 for text in texts)
