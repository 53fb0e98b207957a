"""Back-translation, sentence by sentence."""

import re
from collections.abc import Mapping
from typing import Any

from augcheck.arms.methods import english
from augcheck.arms.methods.generation import Generator, Request, rewriter
from augcheck.arms.spans import Editor
from augcheck.errors import require


def _mate(forward: str) -> str:
    """facebook/wmt19-en-de and Helsinki-NLP/opus-mt-en-fr name their direction."""
    return re.sub(r"-en-([a-z]{2,3})$", r"-\1-en", forward)


def models(arguments: Mapping[str, Any]) -> list[str]:
    """The model that translates there, and the one that translates back."""
    return [arguments["forward_model"], arguments["backward_model"] or _mate(arguments["forward_model"])]


def is_translated(back: str, source: str) -> bool:
    """Whether the sentence came back whole and negated alike, with no word that is neither the source's nor English."""
    new, old = (set(re.findall(r"(?<!['’])\b[^\W\d]{3,}\b(?!['’]t)", text.lower())) for text in (back, source))
    whole = 0.6 * len(source) - 8 < len(back) < 1.6 * len(source) + 12 and english.keeps_negation(back, source)
    return whole and all(map(english.is_known, new - old))


def back_translation(forward_model: str, backward_model: str | None, augment_precision: str) -> Editor:
    there = Generator(forward_model, augment_precision)
    backward_model = backward_model or _mate(forward_model)
    require(
        there.prompted or backward_model != forward_model,
        f"Name the model that translates back from {forward_model} with --backward_model.",
    )
    back = there if backward_model == forward_model else Generator(backward_model, augment_precision)

    def translate(requests: list[Request]) -> list[str]:
        pivots = there(requests, "translate English to German: {}" if there.prompted else "{}", growth=2.0)
        returning = [Request(pivot, None) for pivot in pivots]
        results = back(returning, "translate German to English: {}" if back.prompted else "{}", growth=1.3)
        trips = zip(results, requests, strict=True)
        return [result if is_translated(result, request.text) else "" for result, request in trips]

    return rewriter(translate)
