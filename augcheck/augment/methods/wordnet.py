"""WordNet's synonyms of a word, in that word's inflection."""

import functools
import warnings
from itertools import islice
from typing import Any

from augcheck import resources
from augcheck.augment.methods import english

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
