"""WordNet's synonyms of a word, in that word's inflection."""

import functools
from collections.abc import Iterator
from itertools import islice

from augcheck.arms.methods import english, wordnet_files
from augcheck.arms.methods.wordnet_files import Synset

_SENSES = 3  # later senses are rare, and their synonyms read as mistakes
_OFFENSIVE = frozenset(["ethnic_slur", "obscenity", "disparagement"])
# WordNet allows these, but they are wrong in nearly every sentence, and their first words are common.
_FALSE_FRIENDS = {("say", "tell"), ("tell", "say"), ("percent", "percentage"), ("girl", "miss"), ("get", "become")}


def load() -> None:
    wordnet_files.load()
    english.readings("word")


def _senses(lemma: str, kind: str) -> Iterator[tuple[Synset, int]]:
    """From the most frequent on, each with how often the lemma has it."""
    synsets = (wordnet_files.synset(offset, kind) for offset in wordnet_files.offsets(lemma, kind))
    return ((synset, count) for synset in synsets for name, count in synset.lemmas if name == lemma)


@functools.cache
def synonyms(word: str, tag: str) -> dict[str, float]:
    """Synonyms in the word's own inflection, weighted towards its usual senses and their usual words."""
    lemma, kind = english.readings(word).get(tag, ""), tag[:2]
    senses = [(synset, count + 1) for synset, count in islice(_senses(lemma, kind), _SENSES)]
    found: dict[str, float] = {}
    for synset, used in senses:
        if used * 2 < senses[0][1] or _OFFENSIVE.intersection(synset.usages):
            continue
        for name, count in synset.lemmas:
            # The synonym must not be far rarer than the word.
            if (count + 1) * 10 < min(used, 30) or (lemma, name) in _FALSE_FRIENDS:
                continue
            form = name.isalpha() and name.islower() and english.may_stand_in(name) and english.inflect(name, tag)
            if not form or english.related(word, form) or (tag == "NNS" and form == name):
                continue
            # And a reader must take it in this sense.
            first = wordnet_files.offsets(name, kind)[0] == synset.offset
            if first or (count and count * 2 >= next(_senses(name, kind))[1]):
                found[form] = found.get(form, 0) + used * (count + 1) ** 0.5
    return found
