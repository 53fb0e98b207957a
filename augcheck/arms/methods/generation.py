"""What the generative methods share: sorted batches, each distinct input once, and the source's style."""

__lazy_modules__ = ["augcheck.nn.budgets", "augcheck.nn.decoding", "transformers"]

from collections.abc import Callable, Sequence
from typing import NamedTuple

import regex
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM

from augcheck.arms.spans import Edit, Editor, Row, Span
from augcheck.arms.style import Style, sentences
from augcheck.nn.batching import by_length
from augcheck.nn.budgets import generation_tokens
from augcheck.nn.decoding import decode, pack_weights
from augcheck.nn.hardware import detect, without_overflow
from augcheck.nn.loading import load_for_inference, load_tokenizer, read_config, window
from augcheck.terminal.console import say

# What `nn.decoding` does, for the recipe. Beam search would take several times as long, and vary the text less.
DECODING = "greedy, then top-k samples; no beam search"
_UNUSED_SETTINGS = {
    "num_beams": 1,
    "repetition_penalty": 1,
    "no_repeat_ngram_size": 0,
    "min_length": 0,
}  # neutral values
_DEBRIS = regex.compile(r"<unk>|<pad>|</?s>|<extra_id|<\||\[UNK\]|▁|@@|\uFFFD")
_LOOP = regex.compile(r"(\b\w.{0,60}?)(?:\W+\1\b){2}", regex.IGNORECASE)


class Request(NamedTuple):
    text: str
    seed: int | None  # None asks for the likeliest output


def requests_for(row: Row, split: Callable[[str], list[Span]] = sentences) -> dict[Span, Request]:
    """The request for each sentence. The first copy takes the likeliest output; others are sampled, to differ."""
    style = Style.of(row.text)
    return {
        span: Request(style.to_prose(span.text), row.rng.getrandbits(31) if row.copy else None)
        for span in split(row.text)
        if any(map(str.isalpha, span.text))
    }


def rewriter(rewrite: Callable[[list[Request]], list[str]], split: Callable[[str], list[Span]] = sentences) -> Editor:
    """Rewrite each sentence. One whose output is empty or broken stays as it was, so that none is ever lost."""

    def edit(rows: Sequence[Row]) -> list[list[Edit]]:
        styles = [Style.of(row.text) for row in rows]
        wanted = [requests_for(row, split) for row in rows]
        requests = list(dict.fromkeys(request for spans in wanted for request in spans.values()))
        outputs = zip(requests, rewrite(requests), strict=True)
        sound = {request: new for request, new in outputs if new != request.text and is_sound(new, request.text)}
        return [
            [span._replace(text=_restyle(sound[r], span.text, style)) for span, r in spans.items() if r in sound]
            for spans, style in zip(wanted, styles, strict=True)
        ]

    return edit


def is_sound(new: str, old: str) -> bool:
    """Whether an output has words, and no loop or special token that the text before it lacked."""
    broken = any(pattern.search(new) and not pattern.search(old) for pattern in (_DEBRIS, _LOOP))
    return any(map(str.isalpha, new)) and not broken


def _restyle(new: str, old: str, style: Style) -> str:
    if old[-1].isalnum():  # SICK's sentences have no full stop
        new = new.removesuffix(".")
    elif old[-1] in ".!?" and new[-1].isalnum():
        new += old[-1]
    return style.restore(new, old)


class Generator:
    """A sequence-to-sequence model, or with `chat` a decoder alone."""

    def __init__(self, name: str, precision: str, chat: bool = False) -> None:
        config = read_config(name)
        hardware = without_overflow(config, detect(precision))
        # On a CPU the fused attention kernel is slow for one query at a time.
        options = {"attn_implementation": "eager"} if hardware.device == "cpu" else {}
        self.prompted = "t5" in config.get("model_type", "")
        self.chat = chat
        self.tokenizer = load_tokenizer(name)
        if self.tokenizer.pad_token is None:
            self.tokenizer.pad_token = self.tokenizer.eos_token
        auto_class = AutoModelForCausalLM if chat else AutoModelForSeq2SeqLM
        self.model = load_for_inference(auto_class, name, hardware, **options)
        pack_weights(self.model)
        self.limit = window(self.tokenizer, self.model.config)
        self._batch_tokens = generation_tokens(self.model)
        asked = self.model.generation_config.to_dict()
        ends = asked["eos_token_id"]
        self._ends = set(ends if isinstance(ends, list) else [ends]) | {self.tokenizer.eos_token_id}
        unused = [
            f"{key}={asked[key]}" for key, value in _UNUSED_SETTINGS.items() if asked.get(key) not in (None, value)
        ]
        if unused:
            say(f"{name} suggests {', '.join(unused)}, which augcheck does not use. Its decoding is: {DECODING}.")

    def __call__(self, requests: Sequence[Request], prompt: str = "{}", growth: float = 1.6) -> list[str]:
        """The output for each request's text, put into the prompt. It may be `growth` times as long as the text."""
        if not requests:
            return []
        sizes = self.tokenizer([request.text for request in requests], verbose=False)["input_ids"]
        prompted = [
            request._replace(text=prompt.format(request.text)) if request.text else request for request in requests
        ]
        return self.complete(prompted, [int(len(ids) * growth) + 10 for ids in sizes])

    def complete(self, requests: Sequence[Request], budgets: Sequence[int]) -> list[str]:
        """Outputs in order. An output is empty if the model cannot read the input whole, or runs past the budget."""
        outputs = [""] * len(requests)
        live = [i for i, request in enumerate(requests) if request.text]
        if not live:
            return outputs
        texts = [requests[i].text for i in live]
        encoded = self.tokenizer(texts, add_special_tokens=not self.chat, verbose=False)["input_ids"]
        unknown, side = (None, "left") if self.chat else (self.tokenizer.unk_token_id, "right")
        inputs = []
        for i, ids in zip(live, encoded, strict=True):
            needed = len(ids) + budgets[i] if self.chat else len(ids)  # a decoder's output shares the window
            if needed <= self.limit and unknown not in ids:
                inputs.append((i, ids))
        for batch in by_length([len(ids) for _, ids in inputs], self._batch_tokens, padded=True):
            indices, ids = zip(*(inputs[i] for i in batch), strict=True)
            padded = self.tokenizer.pad({"input_ids": list(ids)}, padding_side=side, return_tensors="pt")
            padded = padded.to(self.model.device)
            seeds = [requests[i].seed for i in indices]
            limits = [min(budgets[i], self.limit - 1) for i in indices]
            generated = decode(self.model, padded["input_ids"], padded["attention_mask"], seeds, limits, self._ends)
            for i, tokens in zip(indices, generated, strict=True):
                if tokens[-1] in self._ends and unknown not in tokens:
                    outputs[i] = self.tokenizer.decode(tokens, skip_special_tokens=True).strip()
        return outputs
