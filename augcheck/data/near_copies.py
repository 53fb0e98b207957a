"""Which rows are copies or near-copies of each other, and so must stay on one side of every split.

Two texts are near-copies if the cosine of their sets of words is at least 0.8, as it is when one word is added to a
text of four or more. MinHash proposes the pairs to compare, so the time grows with the number of rows, not its square.
"""

import zlib
from collections.abc import Sequence

import numpy as np
import regex
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from augcheck.data.corpus import Example

SIMILARITY = 0.8
# Texts made from a few templates all resemble some other text, and would chain into one group that no split could
# part. A chain of more distinct texts than this is therefore formed again at each stricter similarity in turn.
_LONGEST_CHAIN = 25
_STRICTER = 0.85, 0.9, 0.95, 1.0
_LARGEST_SHARE = 0.25  # a group with more of the texts than this is the file's template, however alike they are
_BANDS, _HASHES_PER_BAND = 32, 3
# Scripts that are written without spaces count each pair of neighbouring characters as a word.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_WORD = regex.compile(rf"(?V1)(?=({_UNSPACED}{{1,2}})).|([\w--{_UNSPACED}]+|\p{{So}})")


def text_key(example: Example) -> str:
    """Texts that differ only in case and spacing count as equal: many models cannot tell them apart."""
    return "\t".join(" ".join(text.casefold().split()) for text in (example.first or "", example.text))


def find_groups(examples: Sequence[Example]) -> list[int]:
    """A number for each row. Equal texts, near-copies and rows with one `group` value share theirs.

    Groups are numbered in the order of their texts, so the order of the rows does not matter.
    """
    keys = [text_key(example) for example in examples]
    node_of = {key: node for node, key in enumerate(sorted(set(keys)))}
    nodes = [node_of[key] for key in keys]
    links = [_near_copies(list(node_of))]
    first_in_group: dict[str, int] = {}
    for example, node in zip(examples, nodes, strict=True):
        if example.group is not None:
            links.append(np.array([[node, first_in_group.setdefault(example.group, node)]]))
    return _components(np.concatenate(links), len(node_of))[nodes].tolist()


def word_sets(keys: Sequence[str]) -> sparse.csr_array:
    """A row of ones for each `text_key`, with a column for each word's hash. The two texts of a pair share no word."""
    columns: list[int] = []
    starts = [0]
    for key in keys:
        hashes: set[int] = set()
        for side, text in enumerate(key.split("\t")):
            hashes.update(zlib.crc32("".join(word).encode(), side) >> 10 for word in _WORD.findall(text))
        columns += sorted(hashes) or [zlib.crc32(key.encode()) >> 10]
        starts.append(len(columns))
    return sparse.csr_array((np.ones(len(columns), np.float32), columns, starts), shape=(len(keys), 2**22))


def _near_copies(keys: Sequence[str]) -> np.ndarray:
    """The linked pairs, as positions in `keys`."""
    words = word_sets(keys)
    pairs = _candidates(words)
    sizes = np.diff(words.indptr)
    similarity = np.empty(len(pairs))
    for start in range(0, len(pairs), 50_000):
        left, right = pairs[start : start + 50_000].T
        shared = words[left].multiply(words[right]).sum(axis=1)
        similarity[start : start + 50_000] = shared / np.sqrt(sizes[left] * sizes[right]) + 1e-6
    linked = similarity >= SIMILARITY
    for stricter in _STRICTER:
        component = _components(pairs[linked], len(keys))
        large = np.flatnonzero(np.bincount(component) > _LONGEST_CHAIN)
        chains = [number for number in large if _is_chain(words[np.flatnonzero(component == number)], len(keys))]
        linked &= ~np.isin(component[pairs[:, 0]], chains) | (similarity >= stricter)
    return pairs[linked]


def _is_chain(members: sparse.csr_array, all_texts: int) -> bool:
    """Whether linked texts are something other than copies of one text, which would be the words that most have."""
    columns, counts = np.unique(members.indices, return_counts=True)
    core = columns[counts > members.shape[0] / 2]
    shared = np.add.reduceat(np.isin(members.indices, core).astype(int), members.indptr[:-1])
    similarity = shared / np.sqrt(np.diff(members.indptr) * max(len(core), 1))
    return bool(np.median(similarity) < SIMILARITY or members.shape[0] > _LARGEST_SHARE * all_texts)


def _candidates(words: sparse.csr_array) -> np.ndarray:
    """Pairs of rows that are neighbours in some MinHash bucket."""
    count = words.shape[0]
    columns = words.indices.astype(np.uint64)
    multipliers = np.random.default_rng(0).integers(2**63, size=(_BANDS, _HASHES_PER_BAND), dtype=np.uint64) * 2 + 1
    found = np.empty(0, np.int64)
    for band in multipliers:
        bucket = np.zeros(count, np.uint64)
        for multiplier in band:
            bucket += np.minimum.reduceat(columns * multiplier, words.indptr[:-1])
        order = np.argsort(bucket, kind="stable")
        same = bucket[order[1:]] == bucket[order[:-1]]
        found = np.union1d(found, order[:-1][same] * count + order[1:][same])
    return np.column_stack(np.divmod(found, count))


def _components(links: np.ndarray, count: int) -> np.ndarray:
    graph = sparse.coo_array((np.ones(len(links)), (links[:, 0], links[:, 1])), shape=(count, count))
    return connected_components(graph, directed=False)[1]
