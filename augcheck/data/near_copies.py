"""Which rows are copies or near-copies of each other, and so must stay on one side of every split.

Two texts are near-copies if the cosine of their sets of words is at least 0.8, as it is when one word is added to a
text of four or more. MinHash proposes the pairs to compare, so the time grows with the number of rows, not its square.
The texts of a template, which differ only in its slots, are treated as near-copies too.
"""

__lazy_modules__ = ["scipy", "scipy.sparse.csgraph"]

import zlib
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import regex
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from augcheck.data.example import Example

SIMILARITY = 0.8
# Texts made from a few templates all resemble some other text, and would chain into one group that no split could
# part. A chain of more distinct texts than this is therefore formed again at each stricter similarity in turn.
_LONGEST_CHAIN = 25
_STRICTER = 0.85, 0.9, 0.95, 1.0
_LARGEST_SHARE = 0.25  # a group with more of the texts than this is the file's template, however alike they are
_LARGEST_CHAIN_SHARE = 0.05  # of the rows, in groups that only like texts join
_FIXED_WORDS, _TEMPLATE_TEXTS = 3, 4  # the least that a template has. Its fixed words are most of each text
_SAMPLED_PAIRS, _MOST_TEMPLATES = 100_000, 1_000
_BANDS, _HASHES_PER_BAND = 32, 3
# Scripts that are written without spaces count each pair of neighbouring characters as a word.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_WORD = regex.compile(rf"(?V1)(?=({_UNSPACED}{{1,2}})).|([\w--{_UNSPACED}]+|\p{{So}})")


class Groups(NamedTuple):
    numbers: list[int]  # for each row, its group
    alike: list[int]  # for each row, a number that its copies, near-copies and template share, whatever their group
    is_special: bool  # whether a template joined groups, or a text that many groups share was kept from doing so


def text_key(example: Example) -> str:
    """Texts that differ only in case and spacing count as equal: many models cannot tell them apart."""
    return "\t".join(" ".join(text.casefold().split()) for text in (example.first or "", example.text))


def find_groups(examples: Sequence[Example]) -> list[int]:
    """A number for each row. Equal texts, near-copies, a template's rows and rows with one `group` share theirs."""
    return group_rows(examples).numbers


def group_rows(examples: Sequence[Example], with_templates: bool = True) -> Groups:
    """Groups are numbered in the order of their texts, so the order of the rows does not matter."""
    keys = [text_key(example) for example in examples]
    node_of = {key: node for node, key in enumerate(sorted(set(keys)))}
    words = word_sets(list(node_of))
    pairs = _candidates(words)
    near = _near_copies(words, pairs)
    clusters = _components(np.concatenate([near, _templates(words, pairs)]) if with_templates else near, len(node_of))
    has_templates = len(set(clusters)) < len(set(_components(near, len(node_of))))
    alike = clusters[[node_of[key] for key in keys]]

    # Clusters of like texts and values of `group` are the nodes of one graph, in which each row is a link.
    names = sorted({example.group for example in examples if example.group is not None})
    node_of_name = {name: len(node_of) + node for node, name in enumerate(names)}
    own = np.array([node_of_name.get(row.group or "", cluster) for row, cluster in zip(examples, alike, strict=True)])
    links, count = np.column_stack([alike, own]).astype(int), len(node_of) + len(names)
    chained = _components(links, count)[alike]
    # A text such as "thanks" in many groups would chain them into one that is too large for a fold.
    named = np.unique(links[own != alike], axis=0)
    is_shared = np.bincount(named[:, 0], minlength=count)[alike] > 1
    is_cut = is_shared & (np.bincount(chained)[chained] > _LARGEST_CHAIN_SHARE * len(examples))
    numbers = _components(links[~is_cut], count)[links[:, 1]]
    return Groups(numbers.tolist(), alike.tolist(), has_templates or bool(is_cut.any()))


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


def _near_copies(words: sparse.csr_array, pairs: np.ndarray) -> np.ndarray:
    """Those of the pairs that are linked."""
    sizes = np.diff(words.indptr)
    similarity = np.empty(len(pairs))
    for start in range(0, len(pairs), 50_000):
        left, right = pairs[start : start + 50_000].T
        shared = words[left].multiply(words[right]).sum(axis=1)
        similarity[start : start + 50_000] = shared / np.sqrt(sizes[left] * sizes[right]) + 1e-6
    linked = similarity >= SIMILARITY
    for stricter in _STRICTER:
        component = _components(pairs[linked], len(sizes))
        large = np.flatnonzero(np.bincount(component) > _LONGEST_CHAIN)
        chains = [number for number in large if _is_chain(words[np.flatnonzero(component == number)], len(sizes))]
        linked &= ~np.isin(component[pairs[:, 0]], chains) | (similarity >= stricter)
    return pairs[linked]


def _is_chain(members: sparse.csr_array, all_texts: int) -> bool:
    """Whether linked texts are something other than copies of one text, which would be the words that most have."""
    columns, counts = np.unique(members.indices, return_counts=True)
    core = columns[counts > members.shape[0] / 2]
    shared = np.add.reduceat(np.isin(members.indices, core).astype(int), members.indptr[:-1])
    similarity = shared / np.sqrt(np.diff(members.indptr) * max(len(core), 1))
    return bool(np.median(similarity) < SIMILARITY or members.shape[0] > _LARGEST_SHARE * all_texts)


def _templates(words: sparse.csr_array, pairs: np.ndarray) -> np.ndarray:
    """Links between the texts of each template. Its fixed words are what many of the `pairs` have in common."""
    count, sizes = words.shape[0], np.diff(words.indptr)
    left, right = pairs[:: len(pairs) // _SAMPLED_PAIRS + 1].T
    shared = words[left].multiply(words[right]).tocsr()
    lengths = np.diff(shared.indptr)
    fitting = np.flatnonzero((lengths >= _FIXED_WORDS) & (2 * lengths > np.maximum(sizes[left], sizes[right])))
    votes = Counter(tuple(sorted(shared.indices[shared.indptr[i] : shared.indptr[i + 1]])) for i in fitting)
    texts_with, found = words.tocsc(), []
    for fixed, _ in votes.most_common(_MOST_TEMPLATES):
        texts, hits = np.unique(texts_with[:, list(fixed)].indices, return_counts=True)
        found.append(texts[(hits == len(fixed)) & (2 * hits > sizes[texts])])
    templates, is_free = [], np.ones(count, bool)
    for texts in sorted(found, key=len, reverse=True):  # a text belongs to the largest template that fits it
        texts = texts[is_free[texts]]
        if len(texts) >= _TEMPLATE_TEXTS:
            is_free[texts] = False
            if len(texts) <= _LARGEST_SHARE * count:
                templates.append(texts)
    # People repeat phrases too. Templates show in making up most of a file, or in texts that are all of one length.
    if sum(map(len, templates)) < count / 2:
        templates = [texts for texts in templates if np.bincount(sizes[texts]).max() >= max(5, 0.85 * len(texts))]
    if sum(map(len, templates)) < count / 10:
        return pairs[:0]
    return np.array([(texts[0], text) for texts in templates for text in texts])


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
