"""The few fields of WordNet's files that synonyms need. A test holds them equal to NLTK's reading.

NLTK's reader takes seconds to start, and builds every relation of each synset that it meets.
"""

import functools
from typing import NamedTuple

from augcheck.io import resources

FILES = {"NN": "noun", "VB": "verb", "JJ": "adj", "RB": "adv"}  # by the start of a Penn tag
_SYNSET_TYPES = {"n": 1, "v": 2, "a": 3, "r": 4, "s": 5}


class Synset(NamedTuple):
    offset: int
    lemmas: list[tuple[str, int]]  # each with how often it was met in this sense in WordNet's tagged corpus
    usages: list[str]  # such as obscenity


class _Line(NamedTuple):
    type: str
    file_number: str
    words: list[tuple[str, int]]  # each with its number among the senses of that word in that file
    pointers: list[tuple[str, int]]  # the symbol and offset of those that hold for the whole synset


@functools.cache
def _bytes(name: str) -> bytes:
    return (resources.nltk_package(resources.WORDNET) / name).read_bytes()


@functools.cache
def _by_first_field(name: str) -> dict[str, str]:
    return {key: rest for line in _bytes(name).decode().splitlines() for key, _, rest in [line.partition(" ")] if key}


def offsets(lemma: str, kind: str) -> list[int]:
    """A lemma's synsets, most frequent first."""
    fields = _by_first_field(f"index.{FILES[kind]}").get(lemma, "").split()
    return list(map(int, fields[-int(fields[1]) :])) if fields else []


@functools.cache
def _line(offset: int, kind: str) -> _Line:
    data = _bytes(f"data.{FILES[kind]}")
    _, file_number, type_, size, *rest = data[offset : data.index(b"|", offset)].decode().split()
    end = 2 * int(size, 16)
    words = [(rest[i].partition("(")[0], int(rest[i + 1], 16)) for i in range(0, end, 2)]  # "(p)" marks a position
    starts = range(end + 1, end + 1 + 4 * int(rest[end]), 4)
    return _Line(type_, file_number, words, [(rest[i], int(rest[i + 1])) for i in starts if rest[i + 3] == "0000"])


@functools.cache
def synset(offset: int, kind: str) -> Synset:
    line, head = _line(offset, kind), ":"
    if line.type == "s":  # a satellite adjective's sense keys end in its head word
        head = "{}:{:02}".format(*_line(dict(line.pointers)["&"], kind).words[0])
    keys = (f"{name}%{_SYNSET_TYPES[line.type]}:{line.file_number}:{number:02}:{head}" for name, number in line.words)
    counts = (int(_by_first_field("cntlist.rev").get(key.lower(), "0").split()[-1]) for key in keys)
    return Synset(
        offset,
        [(name, count) for (name, _), count in zip(line.words, counts, strict=True)],
        [_line(target, "NN").words[0][0] for symbol, target in line.pointers if symbol == ";u"],
    )


def load() -> None:
    for name in "cntlist.rev", *(f"index.{file}" for file in FILES.values()):
        _by_first_field(name)
