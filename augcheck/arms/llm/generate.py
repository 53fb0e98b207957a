"""llm_generate: a chat model writes new examples of a class.

A run may train on a new row only if it trains on every row that the prompt showed. So a prompt shows three rows at
most, and about two thirds of a run's new rows survive five-fold cross-validation. Nothing else in a prompt is
computed from the other rows.
"""

__lazy_modules__ = ["sklearn.feature_extraction.text"]

import random
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sklearn.feature_extraction.text import HashingVectorizer

from augcheck.arms.descriptions import read_descriptions
from augcheck.arms.llm import replies
from augcheck.arms.llm.chat import Chat
from augcheck.arms.llm.prompts import Prompt, estimated_tokens
from augcheck.arms.spans import Row
from augcheck.arms.style import Style
from augcheck.arms.writers import NewText, Writer
from augcheck.data.corpus import Corpus, Example
from augcheck.data.target import Label
from augcheck.errors import listing

_NAMED_CLASSES = 5  # besides the row's own
_NAMED_TAGS = 50  # for a row that has none
_SEARCHED_ROWS = 2000  # for the nearest row of another class
_SHOWN_CHARACTERS = 1000  # of each row


def _vectors(texts: Sequence[str]) -> Any:
    """Character n-grams, hashed. A fitted vocabulary or weighting would depend on the test rows."""
    hashing = HashingVectorizer(analyzer="char_wb", ngram_range=(3, 4), alternate_sign=False, binary=True)
    return hashing.transform([text[:_SHOWN_CHARACTERS].replace("_", " ") for text in texts])


def _line(text: str) -> str:
    return " ".join(text[:_SHOWN_CHARACTERS].split())


class _Prompter:
    """Chooses what to show from one corpus."""

    def __init__(self, corpus: Corpus, descriptions_file: str | None) -> None:
        self.corpus = corpus
        self.known = {replies.plain(row.text) for row in corpus.train}
        self._descriptions = read_descriptions(descriptions_file, corpus.target.names) if descriptions_file else {}
        self._by_class: dict[Label, list[Example]] = defaultdict(list)
        for row in corpus.train:
            self._by_class[row.label].append(row)
        self._searched = random.Random(0).sample(corpus.train, min(_SEARCHED_ROWS, len(corpus.train)))
        self._row_vectors = _vectors([row.text for row in self._searched]).T.tocsr()
        self._class_vectors = _vectors([f"{name} {self._descriptions.get(name, '')}" for name in corpus.target.names])

    def prompts(self, rows: Sequence[Row], sources: Sequence[Example]) -> list[tuple[Prompt, list[Example]]]:
        """Each row's prompt, and the rows that it shows, the source row first."""
        if not rows:
            return []
        similarities = (_vectors([row.text for row in rows]) @ self._row_vectors).toarray()
        asked = []
        for row, source, similarity in zip(rows, sources, similarities, strict=True):
            own = [source._replace(text=row.text)]
            members = self._by_class[source.label]
            drawn = row.rng.sample(members, min(2, len(members)))
            own += [other for other in drawn if other.source_index != source.source_index][:1]
            nearest_first = (self._searched[i] for i in (-similarity).argsort(kind="stable"))
            near = next((other for other in nearest_first if other.label != source.label), None)
            limit = 2 * max(estimated_tokens([_line(shown.text)]) for shown in own) + 40
            prompt = Prompt((self._request(own, near),), row.rng.getrandbits(31), limit)
            asked.append((prompt, [*own, near] if near else own))
        return asked

    def _request(self, own: Sequence[Example], near: Example | None) -> str:
        about, wanted = (self._about_tags if self.corpus.target.is_multi_label else self._about_class)(own, near)
        parts = ["We are collecting texts for a text classifier.", *about]
        if own[0].first is not None:
            parts.append(f"Each is a pair, parted by ||. Write only a second part, for: {_line(own[0].first)} ||")
        parts.append(
            f"Write one new text {wanted}. Use the same language, style and length, but other words and details. "
            "Answer with the text only, on one line."
        )
        return "\n\n".join(parts)

    def _about_class(self, own: Sequence[Example], near: Example | None) -> tuple[list[str], str]:
        """The paragraphs that show the rows, and what the new text has to be."""
        label, parts = own[0].label, []
        if near:
            others = dict.fromkeys([near.label, *self._classes_named_like(label)])
            parts.append("Other classes are: " + "; ".join(map(self._described, list(others)[:_NAMED_CLASSES])) + ".")
            parts.append(f'This text is of the class "{self.corpus.target.name(near.label)}":\n{self._listed([near])}')
        parts.append(f"These texts are of the class {self._described(label)}:\n{self._listed(own)}")
        return parts, f'of the class "{self.corpus.target.name(label)}" that fits no other class'

    def _about_tags(self, own: Sequence[Example], near: Example | None) -> tuple[list[str], str]:
        def tags(row: Example) -> str:
            return "the tags " + ", ".join(map(self._described, row.label)) if row.label else "none of our tags"

        label, parts = own[0].label, []
        if not label:
            parts.append(f"Our tags are: {listing(self.corpus.target.names, _NAMED_TAGS)}.")
        if near:
            parts.append(f"This text has {tags(near)}:\n{self._listed([near])}")
        parts.append(f"These texts have {tags(own[0])}:\n{self._listed(own)}")
        return parts, f"that has {tags(own[0])}" + (", and no other" if label else "")

    def _classes_named_like(self, label: int) -> list[int]:
        similarity = (self._class_vectors @ self._class_vectors[label].T).toarray()[:, 0]
        return [int(other) for other in (-similarity).argsort(kind="stable")[: _NAMED_CLASSES + 1] if other != label]

    def _described(self, label: int) -> str:
        name = self.corpus.target.names[label]
        return f'"{name}" ({self._descriptions[name]})' if name in self._descriptions else f'"{name}"'

    @staticmethod
    def _listed(rows: Sequence[Example]) -> str:
        return "\n".join(
            f"- {_line(row.text)}" if row.first is None else f"- {_line(row.first)} || {_line(row.text)}"
            for row in rows
        )


def _new_text(reply: str, prompt: Prompt, shown: Sequence[Example]) -> str:
    """The new example in a reply, in the source row's case and spacing, or nothing."""
    answer = replies.answer_only(reply, "\n".join(_line(row.text) for row in shown))
    if shown[0].first is not None:
        answer = answer.rpartition("||")[2].strip()
    if replies.plain(answer) in replies.plain(prompt.turns[0]):  # a piece of the prompt, such as the class's name
        return ""
    return Style.of(shown[0].text).restore(answer, shown[0].text)


def generate(
    llm_model: str, llm_url: str | None, label_descriptions: str | None, augment_precision: str, llm_concurrency: int
) -> Writer:
    chat = Chat(llm_model, llm_url, augment_precision, llm_concurrency)
    latest: _Prompter | None = None
    skipped: set[int] = set()

    def prompter_for(corpus: Corpus) -> _Prompter:
        nonlocal latest
        if latest is None or latest.corpus is not corpus:
            latest = _Prompter(corpus, label_descriptions)
        return latest

    def write(rows: Sequence[Row], sources: Sequence[Example], corpus: Corpus) -> list[list[NewText]]:
        prompter = prompter_for(corpus)
        asked = prompter.prompts(rows, sources)
        written: list[list[NewText]] = []
        for (prompt, shown), reply in zip(asked, chat([prompt for prompt, _ in asked]), strict=True):
            if reply is None:
                skipped.add(shown[0].source_index)
            text = _new_text(reply or "", prompt, shown)
            if text and replies.plain(text) not in prompter.known:
                written.append([NewText(text, tuple(row.source_index for row in shown))])
            else:
                written.append([])
        return written

    def unanswered(rows: Sequence[Row], sources: Sequence[Example], corpus: Corpus) -> list[Prompt]:
        return chat.unanswered([prompt for prompt, _ in prompter_for(corpus).prompts(rows, sources)])

    return Writer(write, unanswered, skipped)
