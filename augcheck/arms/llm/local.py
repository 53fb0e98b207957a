"""A chat model that runs in this process."""

from collections.abc import Callable, Sequence

from augcheck.arms.llm.prompts import Prompt
from augcheck.arms.methods.generation import Generator, Request
from augcheck.errors import require

_KEPT_EVERY = 256  # prompts: enough to fill batches, and few enough that a kill loses little


class LocalModel:
    def __init__(self, name: str, precision: str) -> None:
        self._generator = Generator(name, precision, chat=True)
        self._tokenizer = self._generator.tokenizer
        require(self._tokenizer.chat_template, f"{name} is not a chat model. Name an instruct model in --llm_model.")
        self._controls = [token for token in self._tokenizer.get_added_vocab() if token.strip()]

    def answer(self, prompts: Sequence[Prompt], keep: Callable[[Prompt, str], None]) -> None:
        for start in range(0, len(prompts), _KEPT_EVERY):
            part = prompts[start : start + _KEPT_EVERY]
            requests = [Request(self._as_text(prompt), prompt.seed) for prompt in part]
            replies = self._generator.complete(requests, [prompt.max_tokens for prompt in part])
            for prompt, reply in zip(part, replies, strict=True):
                keep(prompt, reply)

    def _as_text(self, prompt: Prompt) -> str:
        """The prompt in the model's template, or nothing if a row holds a token that could pose as another turn."""
        if any(token in turn for turn in prompt.turns for token in self._controls):
            return ""
        return self._tokenizer.apply_chat_template(
            prompt.messages, add_generation_prompt=True, tokenize=False, enable_thinking=False
        )
