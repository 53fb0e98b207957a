"""Summaries that keep the skeleton of a parse."""

__lazy_modules__ = ["augcheck.arms.methods"]

from collections.abc import Sequence
from typing import Any

from augcheck.arms.methods import abstractive, english
from augcheck.arms.spans import Edit, Editor, Row, Span, find_words
from augcheck.arms.style import article_for, match_case

# What stays of a kept word's dependents: a clause's subject, verb and object, and what a noun cannot do without.
_CORE = frozenset(
    """nsubj nsubjpass csubj csubjpass expl aux auxpass neg prt dobj dative attr acomp oprd xcomp ccomp agent pobj pcomp
    mark det predet poss case compound nummod quantmod""".split()
)


def _needed_with(token: Any) -> list[Any]:
    """The tokens that stay if this one does."""
    children = list(token.children)
    core = [child for child in children if child.dep_ in _CORE]
    if token.pos_ in ("VERB", "AUX") and not any(child.i > token.i and child.dep_ != "neg" for child in core):
        core += [child for child in token.rights if child.dep_ in ("prep", "advmod")][:1]  # in place of an object
    if token.pos_ not in ("VERB", "AUX") and token.dep_ == "ROOT":  # a fragment: its modifiers are its message
        core += [child for child in children if child.dep_ in ("amod", "advmod", "acl", "relcl")]
    if any(child.lower_ == "no" for child in children):  # "no boy playing a piano" is not "no boy"
        core += [child for child in token.rights if child.dep_ in ("acl", "relcl")]
    core += [child for child in token.rights if child.lower_ == "of" or (child.dep_ == "prep" and token.pos_ == "ADV")]
    core += [child for child in children if child.dep_ == "conj" or child.lower_ in ("few", "little", "too", "less")]
    if token.dep_ == "conj":
        core += [other for other in token.doc[token.head.i : token.left_edge.i] if other.dep_ == "cc"][-1:]
    return [token.head, *core]


def _skeleton(row: Row, sentence: Any) -> set[int]:
    """The positions of the tokens that stay."""
    todo = [sentence.root]
    for token in sentence:
        # A negation stays with the clause that it negates, however deep that is.
        if token.lower_ in english.NEGATIONS or row.touched(Span(token.idx, token.idx + len(token), token.text)):
            todo.append(token)
    kept: set[int] = set()
    while todo:
        token = todo.pop()
        if token.i not in kept:
            kept.add(token.i)
            todo += _needed_with(token)
    return kept


def _summarise(row: Row, sentence: Any) -> list[Edit]:
    offset, text = sentence.start_char, sentence.text
    tokens = [sentence.doc[i] for i in _skeleton(row, sentence)]
    characters = {i for token in tokens for i in range(token.idx, token.idx + len(token))}
    words = [word._replace(start=word.start + offset, end=word.end + offset) for word in find_words(text)]
    overlapping = row.touched(Span(offset, sentence.end_char, text))
    protected = [span for span in overlapping if offset <= span.start and span.end <= sentence.end_char]
    whole = [w for w in words if not characters.isdisjoint(range(w.start, w.end)) and not row.touched(w)]
    kept = sorted(whole + [span for span in protected if span.text[0] != "-"])
    if len(kept) < 2 or len(kept) >= len(words):
        return []
    parts: list[str] = []
    for word, following in zip(kept, [*kept[1:], None], strict=True):
        gap = row.text[word.end : following.start] if following else ""
        new = word.text
        if following and word.text.lower() in ("a", "an") and not gap.isspace():
            new = match_case(article_for(following.text), word.text)
        # Punctuation between two kept neighbours stays, unless it may have lost its other half.
        plain = not any(character.isalnum() or character in '"“”`()[]' for character in gap) and "''" not in gap
        parts += new, gap if plain else "".join(c for c in gap if c in "\n\t") or " "
    summary = "".join(parts)
    if words[0].text[0].isupper():
        summary = summary[0].upper() + summary[1:]
    first, last = min(words[0].start, kept[0].start), max(words[-1].end, kept[-1].end)
    lead, tail = row.text[offset:first], row.text[last : sentence.end_char]
    marks = "\"“”`'()[]"
    lead = "" if any(mark in lead for mark in marks) else lead
    ending = (
        tail
        if not any(mark in tail for mark in marks)
        else "".join(c for c in tail if c not in marks).rstrip(" ").replace("  ", " ")
    )
    return [Edit(offset, sentence.end_char, lead + summary + ending)]


def summarization(summary_model: str | None, augment_precision: str) -> Editor:
    if summary_model:
        return abstractive.summarization(summary_model, augment_precision)
    analyser = english.Analyser(parser=True)

    def edit(rows: Sequence[Row]) -> list[list[Edit]]:
        parsed = zip(rows, analyser.documents(rows), strict=True)
        return [[edit for sentence in document.sents for edit in _summarise(row, sentence)] for row, document in parsed]

    return edit
