"""What the generative methods share: sorted batches, each distinct input once, and the source's style."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import regex

from augcheck.augment.spans import Edit, Editor, Row, Span
from augcheck.augment.style import Style, sentences
from augcheck.nn.batching import by_length
from augcheck.nn.loading import load_for_inference, load_tokenizer, read_config, window

_BATCH_TOKENS = 3072
_DEBRIS = regex.compile(r"<unk>|<pad>|</?s>|<extra_id|<\||\[UNK\]|▁|@@|\uFFFD")
_LOOP = regex.compile(r"(\b\w.{0,60}?)(?:\W+\1\b){2}", regex.IGNORECASE)


class Request(NamedTuple):
    text: str
    seed: int | None  # None asks for the likeliest output


def rewriter(rewrite: Callable[[list[Request]], list[str]], split: Callable[[str], list[Span]] = sentences) -> Editor:
    """Rewrite each sentence. One whose output is empty or broken stays as it was, so that none is ever lost."""

    def edit(rows: Sequence[Row]) -> list[list[Edit]]:
        styles = [Style.of(row.text) for row in rows]
        # The first copy takes the likeliest output. Further copies are sampled, or all would be equal.
        wanted = [
            {
                span: Request(style.to_prose(span.text), row.rng.getrandbits(62) if row.copy else None)
                for span in split(row.text)
                if any(map(str.isalpha, span.text))
            }
            for row, style in zip(rows, styles, strict=True)
        ]
        requests = list(dict.fromkeys(request for spans in wanted for request in spans.values()))
        outputs = zip(requests, rewrite(requests), strict=True)
        sound = {request: new for request, new in outputs if new != request.text and _is_sound(new, request.text)}
        return [
            [span._replace(text=_restyle(sound[r], span.text, style)) for span, r in spans.items() if r in sound]
            for spans, style in zip(wanted, styles, strict=True)
        ]

    return edit


def _is_sound(new: str, old: str) -> bool:
    broken = any(pattern.search(new) and not pattern.search(old) for pattern in (_DEBRIS, _LOOP))
    return any(map(str.isalpha, new)) and not broken


def _restyle(new: str, old: str, style: Style) -> str:
    if old[-1].isalnum():  # SICK's sentences have no full stop
        new = new.removesuffix(".")
    elif old[-1] in ".!?" and new[-1].isalnum():
        new += old[-1]
    return style.restore(new, old)


class Generator:
    def __init__(self, name: str, precision: str, chat: bool = False) -> None:
        from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM

        from augcheck.nn.hardware import detect

        hardware = detect(precision)
        self.prompted = "t5" in read_config(name).get("model_type", "")
        if self.prompted and hardware.precision == "fp16":  # T5's activations overflow it
            hardware = replace(hardware, precision="fp32")
        self.chat = chat
        self.tokenizer = load_tokenizer(name)
        if self.tokenizer.pad_token is None:
            self.tokenizer.pad_token = self.tokenizer.eos_token
        # The CPU's fused attention kernel is slow for one query at a time.
        options = {"attn_implementation": "eager"} if hardware.device == "cpu" else {}
        self.model = load_for_inference(
            AutoModelForCausalLM if chat else AutoModelForSeq2SeqLM, name, hardware, **options
        )
        self.limit = window(self.tokenizer, self.model.config)
        ends = self.model.generation_config.eos_token_id
        self._ends = set(ends if isinstance(ends, list) else [ends]) | {self.tokenizer.eos_token_id}

    def __call__(self, requests: Sequence[Request], prompt: str = "{}", growth: float = 1.6) -> list[str]:
        """Outputs in order. That of an input which the model cannot read whole, or that runs on, is empty."""
        from augcheck.nn.decoding import decode

        outputs = [""] * len(requests)
        live = [i for i, request in enumerate(requests) if request.text]
        if not live:
            return outputs
        before, _, after = prompt.rpartition("{}")
        texts = [before + requests[i].text + after for i in live]
        encoded = self.tokenizer(texts, add_special_tokens=not self.chat, verbose=False)["input_ids"]
        fixed = len(self.tokenizer(before + after, add_special_tokens=False)["input_ids"])
        unknown, side = (None, "left") if self.chat else (self.tokenizer.unk_token_id, "right")
        inputs = [
            (i, ids) for i, ids in zip(live, encoded, strict=True) if len(ids) <= self.limit and unknown not in ids
        ]
        for batch in by_length([len(ids) for _, ids in inputs], _BATCH_TOKENS, padded=True):
            indices, ids = zip(*(inputs[i] for i in batch), strict=True)
            budgets = [min(int((len(row) - fixed) * growth) + 10, self.limit - 1) for row in ids]
            padded = self.tokenizer.pad({"input_ids": list(ids)}, padding_side=side, return_tensors="pt").to(
                self.model.device
            )
            seeds = [requests[i].seed for i in indices]
            generated = decode(self.model, padded["input_ids"], padded["attention_mask"], seeds, budgets, self._ends)
            for i, tokens in zip(indices, generated, strict=True):
                if tokens[-1] in self._ends and unknown not in tokens:
                    outputs[i] = self.tokenizer.decode(tokens, skip_special_tokens=True).strip()
        return outputs
