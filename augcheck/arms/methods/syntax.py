"""Swap the subject and the object of a parse."""

from collections.abc import Sequence
from typing import Any

from augcheck.arms.methods import english
from augcheck.arms.spans import Edit, Editor, Row, Span
from augcheck.arms.style import match_case, starts_sentence

_AS_OBJECT = {"i": "me", "he": "him", "she": "her", "we": "us", "they": "them"}
_AS_SUBJECT = {object_: subject for subject, object_ in _AS_OBJECT.items()}
# Forms for I, for he, she and it, and for all others.
_AGREEING = [("am", "is", "are"), ("was", "was", "were"), ("have", "has", "have"), ("do", "does", "do")]
_CONTRACTED = {"'m": "am", "'re": "are", "'ve": "have", "'ll": "will", "'d": "would"}


def _phrase(head: Any) -> Span | None:
    """The head with what depends on it, up to any punctuation or clause after it."""
    if (
        head.pos_ not in ("NOUN", "PROPN", "PRON", "NUM")
        or head.tag_[0] == "W"
        or head.lower_.endswith(("self", "selves"))
    ):
        return None
    tokens = head.doc[head.left_edge.i : head.right_edge.i + 1]
    clauses = [child.left_edge.i for child in head.rights if child.dep_ in ("relcl", "appos", "advcl")]
    stops = [token.i for token in tokens if token.i > head.i and token.text in (",", ";", ":", ".", "(", "--", "-lrb-")]
    span = head.doc[tokens.start : min([tokens.end, *clauses, *stops])]
    while len(span) > 1 and (span[-1].is_space or span[-1].is_punct):
        span = span[:-1]
    whole = all(token is not None and (token == head or head.is_ancestor(token)) for token in span)
    if not whole or any(
        token.tag_[0] == "W" or token.is_quote or token.is_bracket or "\n" in token.text for token in span
    ):
        return None
    return Span(span.start_char, span.end_char, span.text)


def _object(verb: Any) -> Any:
    direct = (child for child in verb.rights if child.dep_ in ("dobj", "attr"))
    indirect = (c for child in verb.rights if child.dep_ in ("prep", "agent") for c in child.rights if c.dep_ == "pobj")
    return next(direct, None) or next(indirect, None)


def _person(head: Any) -> int:
    """Which of the three forms in `_AGREEING` this subject takes."""
    plural = head.tag_ in ("NNS", "NNPS") or head.lower_ in ("us", "them", "you", "these", "those")
    if head.lower_ == "me":
        return 0
    return 2 if plural or any(child.dep_ == "conj" for child in head.rights) else 1


def _agreement(verb: Any, subject: Any) -> list[Edit]:
    """Make the finite verbs fit their new subject."""
    edits = []
    shared = [other for other in verb.conjuncts if not any("subj" in child.dep_ for child in other.children)]
    for main in verb, *shared:
        finite = next((child for child in main.lefts if child.dep_ in ("aux", "auxpass")), main)
        written = finite.lower_.replace("’", "'")
        old = (
            ("has" if finite.dep_ == "aux" and main.tag_ == "VBN" else "is")
            if written == "'s"
            else _CONTRACTED.get(written, written)
        )
        new: str | None = old
        if finite.tag_ in ("VBZ", "VBP", "VBD") and (forms := next((f for f in _AGREEING if old in f), None)):
            new = forms[_person(subject)]
        elif finite.tag_ in ("VBZ", "VBP") and (lemma := english.readings(old).get(finite.tag_)):
            new = english.inflect(lemma, "VBZ" if _person(subject) == 1 else "VBP")
        if new and new != finite.lower_:
            was_contracted = finite.i > 0 and not finite.nbor(-1).whitespace_ and written[0] == "'"
            space = " " if was_contracted else ""
            edits.append(Edit(finite.idx, finite.idx + len(finite), space + match_case(new, finite.text)))
    return edits


def _switch(row: Row, sentence: Any, starts: set[int], ends: set[int]) -> list[Edit]:
    """The edits to one sentence. `starts` and `ends` are those of the row's editable words."""
    for verb in sorted(sentence, key=lambda token: token.dep_ != "ROOT"):
        subject = next((child for child in verb.lefts if child.dep_ in ("nsubj", "nsubjpass")), None)
        object_ = subject is not None and _object(verb)
        if subject is None or not object_ or not (first := _phrase(subject)) or not (second := _phrase(object_)):
            continue
        whole_words = {first.start, second.start} <= starts and second.end in ends
        if not whole_words or row.touched(first) or row.touched(second) or first.text.lower() == second.text.lower():
            continue
        front = _AS_SUBJECT.get(second.text.lower(), second.text)
        back = _AS_OBJECT.get(first.text.lower(), first.text)
        if starts_sentence(row.text, first.start) and first.text[0].isupper():
            front = front[0].upper() + front[1:]
            opener = subject.left_edge
            if opener.pos_ != "PROPN" and opener.text != "I" and opener.text[1:] == opener.text[1:].lower():
                back = back[0].lower() + back[1:]
        front = "I" if front == "i" and not row.text.islower() else front
        return [first._replace(text=front), second._replace(text=back), *_agreement(verb, object_)]
    return []


def switch() -> Editor:
    analyser = english.Analyser(parser=True)

    def edit(rows: Sequence[Row]) -> list[list[Edit]]:
        edits = []
        for row, document in zip(rows, analyser.documents(rows), strict=True):
            starts, ends = {word.start for word in row.words}, {word.end for word in row.words}
            edits.append([edit for sentence in document.sents for edit in _switch(row, sentence, starts, ends)])
        return edits

    return edit
