"""Summaries by a sequence-to-sequence model."""

from augcheck.arms.methods import english
from augcheck.arms.methods.generation import Generator, Request, rewriter
from augcheck.arms.spans import Edit, Editor
from augcheck.arms.style import sentences


def summarization(name: str, precision: str) -> Editor:
    model = Generator(name, precision)

    def summarise(requests: list[Request]) -> list[str]:
        outputs = model(requests, "summarize: {}" if model.prompted else "{}", growth=1.0)
        pairs = zip(requests, outputs, strict=True)
        return [new if len(new) < len(old.text) and english.keeps_negation(new, old.text) else "" for old, new in pairs]

    def passages(text: str) -> list[Edit]:
        """Runs of sentences on one line that fit any model's window."""
        merged: list[Edit] = []
        for span in sentences(text):
            if merged and span.end - merged[-1].start < 1200 and not text[merged[-1].end : span.start].strip(" "):
                start = merged.pop().start
                span = Edit(start, span.end, text[start : span.end])
            merged.append(span)
        return merged

    return rewriter(summarise, passages)
