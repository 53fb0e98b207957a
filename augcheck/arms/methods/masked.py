"""Substitution by a masked language model, one word after another."""

import bisect
import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from transformers import AutoModelForMaskedLM

from augcheck.arms.methods import english
from augcheck.arms.spans import Edit, Editor, Row, Span
from augcheck.arms.style import all_capitals, is_name, match_case, with_articles
from augcheck.errors import require
from augcheck.nn import families, packed
from augcheck.nn.batching import by_length
from augcheck.nn.budgets import inference_tokens
from augcheck.nn.hardware import detect, without_overflow
from augcheck.nn.loading import load_for_inference, load_tokenizer, read_config, window

_CANDIDATES = 20
_CPU_BATCH_TOKENS = 2048
# The modules that make up each family's masked-language head, in order.
_HEADS = {
    "bert": ["cls"],
    "roberta": ["lm_head"],
    "xlm-roberta": ["lm_head"],
    "distilbert": ["vocab_transform", "activation", "vocab_layer_norm", "vocab_projector"],
}
_CONTEXT_CHARACTERS = 400  # on each side of the mask, which moves through a text of any length


@dataclass
class _Job:
    row: Row
    todo: list[Span]
    tags: dict[Span, str] = field(default_factory=dict)
    edits: list[Edit] = field(default_factory=list)  # in the text's order

    def around(self, word: Span) -> tuple[str, int]:
        """The text near a word with the edits so far, and where the word starts in it."""
        text, start = self.row.text, max(0, word.start - _CONTEXT_CHARACTERS)
        end, position = word.end + _CONTEXT_CHARACTERS, word.start - start
        parts: list[str] = []
        first = bisect.bisect_left(self.edits, start, key=lambda edit: edit.start)
        for edit in self.edits[first : bisect.bisect_right(self.edits, end, key=lambda edit: edit.end)]:
            parts += text[start : edit.start], edit.text
            start = edit.end
            if edit.start < word.start:
                position += len(edit.text) - (edit.end - edit.start)
        return "".join(parts) + text[start:end], position


class Filler:
    """Scores whole words only, and at the mask only: the full head costs as much as a third of BERT."""

    def __init__(self, name: str, precision: str, admits: Callable[[str], object]) -> None:
        self.tokenizer = load_tokenizer(name)
        require(self.tokenizer.mask_token, f"{name} has no mask token. Name a masked language model such as BERT.")
        hardware = without_overflow(read_config(name), detect(precision))
        self.model = load_for_inference(AutoModelForMaskedLM, name, hardware)
        self.batch_tokens = inference_tokens(_CPU_BATCH_TOKENS, self.model.device.type)
        self.limit = window(self.tokenizer, self.model.config)
        self.fast = families.has_walk(self.model.config) and self.model.config.model_type in _HEADS
        words = {
            i: word for i, word in _whole_words(self.tokenizer) if admits(word) and word.lower() not in english.OBSCENE
        }
        require(words, f"{name} has no whole words in its vocabulary that this method could use.")
        self.words = list(words.values())
        self._ids = torch.tensor(list(words), device=self.model.device)
        if self.fast:
            full = self.model.get_output_embeddings()
            full.weight, full.bias = (torch.nn.Parameter(p[self._ids], False) for p in (full.weight, full.bias))

    def where(self, test: Callable[[str], object]) -> torch.Tensor:
        return torch.tensor([bool(test(word)) for word in self.words], device=self.model.device)

    def _masked(self, jobs: Sequence[_Job]) -> list[tuple[list[int], int]]:
        """Each job's next word as token ids with a mask in its place, and the mask's position."""
        texts, starts = zip(*(job.around(job.todo[-1]) for job in jobs), strict=True)
        encoded = self.tokenizer(list(texts), return_offsets_mapping=True, split_special_tokens=True, verbose=False)
        inputs = []
        for job, start, ids, offsets in zip(jobs, starts, encoded["input_ids"], encoded["offset_mapping"], strict=True):
            end, side = start + len(job.todo[-1].text), (self.limit - 3) // 2
            inner = list(zip(ids[1:-1], offsets[1:-1], strict=True))
            left = [token for token, (_, stop) in inner if stop <= start][-side:]
            right = [token for token, (begin, _) in inner if begin >= end][:side]
            inputs.append(([ids[0], *left, self.tokenizer.mask_token_id, *right, ids[-1]], len(left) + 1))
        return inputs

    def logits(self, ids: Sequence[list[int]], masks: Sequence[int]) -> torch.Tensor:
        if self.fast:
            head = torch.nn.Sequential(*(getattr(self.model, name) for name in _HEADS[self.model.config.model_type]))
            return head(packed.encode(self.model.base_model, ids, read_at=masks)).float()
        inputs = self.tokenizer.pad({"input_ids": ids}, padding_side="right", return_tensors="pt").to(self.model.device)
        return self.model(**inputs).logits[range(len(ids)), masks][:, self._ids].float()

    @torch.inference_mode()
    def fill(
        self, jobs: Sequence[_Job], allowed: Callable[[_Job], torch.Tensor], same: Callable[[str, str], bool]
    ) -> list[list[Edit]]:
        while active := [job for job in jobs if job.todo]:
            inputs = self._masked(active)
            for batch in by_length([len(ids) for ids, _ in inputs], self.batch_tokens, padded=not self.fast):
                logits = self.logits([inputs[i][0] for i in batch], [inputs[i][1] for i in batch])
                logits.masked_fill_(~torch.stack([allowed(active[i]) for i in batch]), -math.inf)
                scores, indices = logits.topk(min(_CANDIDATES, len(self.words)))
                for i, row_scores, row_indices in zip(batch, scores.tolist(), indices.tolist(), strict=True):
                    _choose(active[i], [self.words[index] for index in row_indices], row_scores, same)
        return [with_articles(job.row.text, job.edits) for job in jobs]


def _whole_words(tokenizer: Any) -> list[tuple[int, str]]:
    """WordPiece marks the pieces inside a word; other vocabularies mark those that start one."""
    added = tokenizer.added_tokens_decoder  # a property that builds its answer anew each time
    vocabulary = sorted((i, token) for token, i in tokenizer.get_vocab().items() if i not in added)
    if any(token.startswith("##") and token[2:].isalpha() for _, token in vocabulary):
        return [(i, token) for i, token in vocabulary if token.isalpha()]
    starts = [
        (i, token[1:] if token[0] == "▁" else tokenizer.decode(i).strip())
        for i, token in vocabulary
        if token[0] in "▁Ġ"
    ]
    return [(i, word) for i, word in starts if word.isalpha()]


def _choose(job: _Job, candidates: list[str], scores: list[float], same: Callable[[str, str], bool]) -> None:
    """If no candidate is left, the word stays."""
    word = job.todo.pop()
    options = {
        new: s
        for new, s in zip(candidates, scores, strict=True)
        if math.isfinite(s) and not same(word.text.lower(), new.lower())
    }
    if options:
        best = max(options.values())
        new = job.row.rng.choices(list(options), [math.exp(score - best) for score in options.values()])[0]
        as_given = word.text == "I" or (new[0].isupper() and not all_capitals(job.row.text))
        bisect.insort(job.edits, word._replace(text=new if as_given else match_case(new, word.text)))


def bert_substitution(rate: float, bert_model: str, augment_precision: str) -> Editor:
    # Outside East Asian scripts, a lone letter is a piece of some longer word.
    filler = Filler(bert_model, augment_precision, lambda word: len(word) > 1 or word in "aAI" or word > "\u2e80")
    lower = filler.where(lambda word: word == word.lower())
    capital = filler.where(lambda word: word[0].isupper())
    names = filler.where(lambda word: word[0].isupper() and word.lower() not in english.FUNCTION_WORDS)
    cased = bool(names.any())

    def allowed(job: _Job) -> torch.Tensor:
        word = job.todo[-1]
        if not (cased and word.text[0].isupper()) or word.text == "I":
            return lower
        return names if is_name(job.row.text, word) else capital

    def same(old: str, new: str) -> bool:
        return old == new or {old, new} == {"a", "an"}

    def edit(rows: Sequence[Row]) -> list[list[Edit]]:
        jobs = []
        for row in rows:
            words = row.shuffled(word for word in row.words if word.text.isalpha())
            jobs.append(_Job(row, words[: row.quota(rate, len(row.words))]))
        return filler.fill(jobs, allowed, same)

    return edit


def lm_substitution(rate: float, lm_model: str, augment_precision: str) -> Editor:
    analyser = english.Analyser(parser=False)

    def admits(word: str) -> object:
        return (
            len(word) > 2
            and word.isascii()
            and word.islower()
            and english.may_stand_in(word)
            and english.readings(word)
        )

    filler = Filler(lm_model, augment_precision, admits)

    @functools.cache
    def with_tag(tag: str) -> torch.Tensor:
        return filler.where(lambda word: tag in english.readings(word))

    def edit(rows: Sequence[Row]) -> list[list[Edit]]:
        jobs = [
            _Job(row, row.shuffled(tags)[: row.quota(rate, len(tags))], tags)
            for row, tags in zip(rows, analyser.content_words(rows), strict=True)
        ]
        return filler.fill(jobs, lambda job: with_tag(job.tags[job.todo[-1]]), english.related)

    return edit
