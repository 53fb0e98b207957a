"""Held-out splits and training fractions. Both are stratified, and depend on nothing but the rows and a seed."""

import hashlib
import random
from collections import Counter, defaultdict
from collections.abc import Sequence

from augcheck.data.corpus import Example

HELD_OUT_SHARES = {"test": 0.2, "validation": 0.1}


def text_key(example: Example) -> str:
    """Texts that differ only in case and spacing count as equal: many models cannot tell them apart."""
    return "\t".join(" ".join(text.casefold().split()) for text in (example.first or "", example.text))


def cut(examples: Sequence[Example], wanted: Sequence[str]) -> dict[str, list[Example]]:
    """Cut the `wanted` splits from `examples`, with equal texts on one side and every class left in `train`.

    Texts are taken in the order of their hashes, so the same rows in another order give the same splits.
    """
    groups: dict[str, list[Example]] = defaultdict(list)
    for example in examples:
        groups[text_key(example)].append(example)
    sizes = Counter(example.label for example in examples)
    left = sizes.copy()
    # A class of three rows or more gets one into each split.
    room = {
        name: {label: max(round(size * HELD_OUT_SHARES[name]), size >= 3) for label, size in sizes.items()}
        for name in wanted
    }
    splits: dict[str, list[Example]] = {name: [] for name in ("train", *wanted)}
    for key in sorted(groups, key=lambda key: hashlib.sha256(key.encode()).digest()):
        counts = Counter(example.label for example in groups[key]).items()
        # A group goes where at least half of it fits, so that repeated texts neither flood nor avoid a split.
        fits = (name for name in wanted if all(n <= 2 * room[name][label] and n < left[label] for label, n in counts))
        name = next(fits, "train")
        splits[name] += groups[key]
        if name != "train":
            for label, n in counts:
                room[name][label] -= n
                left[label] -= n
    return {name: sorted(rows) for name, rows in splits.items()}


def subset(examples: Sequence[Example], fraction: float, seed: int) -> list[Example]:
    """A share of each class, at least one row. With one seed, a smaller fraction lies inside a larger one."""
    by_class: dict[int, list[Example]] = defaultdict(list)
    for example in examples:
        by_class[example.label].append(example)
    chosen = []
    for label, rows in by_class.items():
        random.Random(f"subset/{seed}/{label}").shuffle(rows)
        chosen += rows[: max(1, round(len(rows) * fraction))]
    return sorted(chosen)
