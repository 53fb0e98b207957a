"""WordNet synonyms, and EDA, which draws on them."""

import functools
import warnings
from collections.abc import Sequence
from itertools import islice
from typing import Any

from augcheck import resources
from augcheck.augment.methods import english
from augcheck.augment.methods.rules import delete_words, gaps
from augcheck.augment.spans import Edit, Editor, Row, Span
from augcheck.augment.style import is_name, match_case, with_articles

_WORDNET_CLASSES = {"NN": "n", "VB": "v", "JJ": "a", "RB": "r"}
_SENSES = 3  # later senses are rare, and their synonyms read as mistakes
# WordNet allows these, but they are wrong in nearly every sentence, and their first words are common.
_FALSE_FRIENDS = {("say", "tell"), ("tell", "say"), ("percent", "percentage"), ("girl", "miss"), ("get", "become")}


@functools.cache
def _wordnet() -> Any:
    import nltk
    from nltk.corpus.reader import WordNetCorpusReader

    class EnglishOnly(WordNetCorpusReader):
        def map_wn(self, version: str = "wordnet") -> None:
            """The map serves other languages only, and takes a second to build."""

        def offsets(self, lemma: str, kind: str) -> list[int]:
            """A lemma's synsets, most frequent first, without the cost of parsing them."""
            return self._lemma_pos_offset_map.get(lemma, {}).get(_WORDNET_CLASSES[kind], [])

    root = resources.nltk_package(resources.WORDNET)
    nltk.data.path.append(str(root.parent.parent))  # NLTK opens files under its own paths only
    with warnings.catch_warnings(action="ignore"):
        return EnglishOnly(str(root), None)


@functools.cache
def _counts() -> dict[str, int]:
    """How often each sense was met in WordNet's tagged corpus. `Lemma.count` would search the file each time."""
    with _wordnet().open("cntlist.rev") as file:
        return {key: int(count) for key, _, count in map(str.split, file.read().splitlines())}


@functools.cache
def _senses(lemma: str, kind: str) -> list[Any]:
    """The most frequent ones, in that order."""
    synsets = (
        _wordnet().synset_from_pos_and_offset(_WORDNET_CLASSES[kind], at) for at in _wordnet().offsets(lemma, kind)
    )
    return list(islice((sense for synset in synsets for sense in synset.lemmas() if sense.name() == lemma), _SENSES))


@functools.cache
def synonyms(word: str, tag: str) -> dict[str, float]:
    """Synonyms in the word's own inflection, weighted towards its usual senses and their usual words."""
    senses = _senses(english.readings(word).get(tag, ""), tag[:2])
    uses = [_counts().get(sense.key(), 0) + 1 for sense in senses]
    found: dict[str, float] = {}
    for sense, used in zip(senses, uses, strict=True):
        if used * 2 < uses[0] or _is_offensive(sense.synset()):
            continue
        for other in sense.synset().lemmas():
            name, count = other.name(), _counts().get(other.key(), 0)
            if not (name.isalpha() and name.islower() and english.may_stand_in(name)):
                continue
            form = english.inflect(name, tag)
            if (
                not form
                or (sense.name(), name) in _FALSE_FRIENDS
                or english.related(word, form)
                or (tag == "NNS" and form == name)
            ):
                continue
            # A reader must take the synonym in this sense, and it must not be far rarer than the word.
            usual = _wordnet().offsets(name, tag[:2])[:1] == [sense.synset().offset()] or (
                count and count * 2 >= _counts().get(_senses(name, tag[:2])[0].key(), 0)
            )
            if usual and (count + 1) * 10 >= min(used, 30):
                found[form] = found.get(form, 0) + used * (count + 1) ** 0.5
    return found


def _is_offensive(synset: Any) -> bool:
    marks = {domain.name().split(".")[0] for domain in synset.usage_domains()}
    return bool(marks & {"ethnic_slur", "obscenity", "disparagement"})


def _draw(row: Row, tagged: dict[Span, str], count: int) -> list[Edit]:
    """Up to `count` words, each with a synonym in lower case."""
    drawn: list[Edit] = []
    for word in row.shuffled(tagged):
        if len(drawn) < count and (options := synonyms(word.text.lower(), tagged[word])):
            drawn.append(word._replace(text=row.rng.choices(list(options), list(options.values()))[0]))
    return drawn


def _replace(row: Row, tagged: dict[Span, str], rate: float) -> list[Edit]:
    drawn = _draw(row, tagged, row.quota(rate, len(row.words)))
    return with_articles(
        row.text, [new._replace(text=match_case(new.text, row.text[new.start : new.end])) for new in drawn]
    )


def _insert(row: Row, tagged: dict[Span, str], rate: float) -> list[Edit]:
    drawn = _draw(row, tagged, row.quota(rate, len(row.words)))
    places = zip(row.shuffled(gaps(row)), drawn, strict=False)
    return with_articles(row.text, [Edit(word.start, word.start, new.text + " ") for word, new in places])


def _swap(row: Row, rate: float) -> list[Edit]:
    def moved(word: Span, place: Span) -> Edit:
        opens = (
            word is row.words[0]
            and word.text.istitle()
            and word.text != "I"
            and word.text.lower() in english.FUNCTION_WORDS
        )
        text = word.text.lower() if opens else word.text
        return place._replace(
            text=text if is_name(row.text, place) or place.text.isupper() else match_case(text, place.text)
        )

    words = row.shuffled(row.words)[: 2 * row.quota(rate, len(row.words))]
    return [edit for a, b in zip(words[::2], words[1::2], strict=False) for edit in (moved(a, b), moved(b, a))]


def substitution(rate: float) -> Editor:
    analyser = english.Analyser(parser=False)
    synonyms("word", "NN")  # loads WordNet and the inflection tables

    def edit(rows: Sequence[Row]) -> list[list[Edit]]:
        return [_replace(row, tagged, rate) for row, tagged in zip(rows, analyser.content_words(rows), strict=True)]

    return edit


def eda(rate: float) -> Editor:
    """Wei and Zou (2019), without their step that strips everything but a to z."""
    analyser = english.Analyser(parser=False)
    synonyms("word", "NN")

    def edit(rows: Sequence[Row]) -> list[list[Edit]]:
        operations = [row.rng.randrange(4) for row in rows]
        tags = iter(analyser.content_words([row for row, number in zip(rows, operations, strict=True) if number < 2]))
        return [
            (_replace, _insert)[number](row, next(tags), rate)
            if number < 2
            else (_swap, delete_words)[number - 2](row, rate)
            for row, number in zip(rows, operations, strict=True)
        ]

    return edit
