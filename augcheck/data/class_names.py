"""The names of a file's classes, as words that a model can read."""

import re

from augcheck.data.corpus import Corpus
from augcheck.errors import require

NAMES_PREFIX = "names:"  # in --model, before an encoder that compares each text with these names


def worded_names(corpus: Corpus) -> list[str]:
    """Each class's name as a text. There are none for pairs, or if any class has a code such as 0, B or LABEL_1."""
    names = [_in_words(name) for name in corpus.target.names]
    are_words = all(re.search(r"[^\W\d_]{3}", name) for name in names)
    return names if are_words and corpus.columns.first is None else []


def require_worded_names(corpus: Corpus) -> list[str]:
    names = worded_names(corpus)
    require(names, "names: needs single texts, and classes that are named in words.")
    return names


def _in_words(label: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[_\-./]+", " ", label).lower()
    return " ".join(re.sub(r"^(?:label|class) ?(?=\d)", "", spaced).split())
