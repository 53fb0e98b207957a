"""Which source rows a run trains, stops and tests on.

Every split is stratified and keeps a group of near-copies on one side. It depends on the texts and a seed, and not on
the order of the rows.
"""

import hashlib
import math
import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from augcheck.data.corpus import Corpus, Example
from augcheck.data.near_copies import text_key
from augcheck.data.target import Target
from augcheck.errors import listing, require

SPLITS_VERSION = 1  # raise it with any change that moves a row to another split and keeps the corpus's fingerprint
HELD_OUT_SHARES = {"test": 0.2, "validation": 0.1}
ENOUGH_TEST_ROWS = 2_000  # a large file is tested on only as many folds as give this many rows
_OVERLAP = "copies or nearly copies a row that is trained on, or shares its group"
_NO_TAG = -1  # rows without a tag are spread like a class of their own
Group = list[Example]


@dataclass(frozen=True)
class Split:
    train: list[Example]
    validation: list[Example]  # empty unless the run stops early
    test: list[Example]
    test_groups: list[int]  # a number for each test row: rows that share one count once towards certainty


class Splitter:
    """The splits of one corpus. It finds the groups once, for any number of runs."""

    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        self.source = corpus.train
        indices = [row.source_index for row in corpus.train]
        self._group_of = dict(zip(indices, corpus.groups.numbers, strict=False))
        self._alike = dict(zip(indices, corpus.groups.alike, strict=False))
        self._recent: dict[tuple[int | None, int, float, bool], list[Split]] = {}  # a study asks once for every arm
        # Every training row stays, as in the model that is delivered. Held-out rows that are like one make way.
        in_validation, in_test = map(set, corpus.overlapping)
        self._validation = [row for place, row in enumerate(corpus.validation) if place not in in_validation]
        self._test = [row for place, row in enumerate(corpus.test) if place not in in_test]
        numbers = corpus.groups.numbers[len(corpus.train) + len(corpus.validation) :]
        self._test_groups = [number for place, number in enumerate(numbers) if place not in in_test]
        for name, given, kept in ("validation", corpus.validation, self._validation), ("test", corpus.test, self._test):
            require(
                kept or not given,
                f"Every {name} row of {corpus.name} {_OVERLAP}. Give a --{name}_file of other rows, or leave it out.",
            )

    def splits(self, folds: int | None, seed: int, fraction: float = 1.0, stops_early: bool = False) -> list[Split]:
        """A given test split is always the one tested on. Otherwise it is each of `folds` in turn, or else a cut."""
        key = folds, seed, fraction, stops_early
        if key not in self._recent:
            self._recent = dict(list(self._recent.items())[-15:]) | {key: self._make_splits(*key)}
        return self._recent[key]

    def _make_splits(self, folds: int | None, seed: int, fraction: float, stops_early: bool) -> list[Split]:
        corpus = self.corpus
        needs_validation = stops_early and not corpus.validation
        if corpus.test:
            parts = [{"train": self.source, "test": self._test}]
        elif folds:
            parts = [{"train": train, "test": test} for train, test in self._folds(folds, seed)]
        else:
            parts = [self._cut(self.source, ["test", "validation"] if needs_validation else ["test"])]

        splits = []
        for part in parts:
            if needs_validation and "validation" not in part:
                part |= self._cut(part["train"], ["validation"])
            if not corpus.test:
                part["test"] = self._unlike(part["test"], part["train"] + part.get("validation", []))
            validation = part.get("validation", self._validation) if stops_early else []
            require(
                part["test"] and (validation or not stops_early) and len({row.label for row in part["train"]}) > 1,
                f"{corpus.name} has too few distinct rows to set some aside for testing: near-copies, and rows of "
                "one group, count once. Add rows, or give --validation_file and --test_file.",
            )
            groups = self._test_groups or [self._group_of[row.source_index] for row in part["test"]]
            trained = subset(part["train"], corpus.target, fraction, seed)
            splits.append(Split(trained, validation, part["test"], groups))
        return splits

    def for_final_model(self, stops_early: bool) -> Split:
        """Every labelled row outside a test file. A model that stops early has to hold its validation rows back."""
        if not stops_early:
            # Rows of a validation file get negative indices, since they are no rows of the source.
            extra = [row._replace(source_index=-1 - row.source_index) for row in self.corpus.validation]
            return Split(self.corpus.train + extra, [], [], [])
        if self.corpus.validation:
            return Split(self.source, self._validation, [], [])
        part = self._cut(self.source, ["validation"])
        return Split(part["train"], part["validation"], [], [])

    def describe(self, splits: Sequence[Split]) -> list[str]:
        """What a run with these splits tests on, and what was done to keep that fair."""
        corpus, first = self.corpus, splits[0]
        tested = [row for split in splits for row in split.test]
        sizes = f"{len(first.train):,} rows"
        if first.validation:
            sizes += f", stops on {len(first.validation):,}"
        if len(splits) > 1:
            lines = [
                f"Splits: {len(splits)} folds test {len(tested):,} rows once each. A fold trains on about {sizes}."
            ]
        else:
            lines = [f"Split: a run trains on {sizes} and tests on {len(tested):,}."]
        if grouped := sum(size for size in Counter(self._group_of.values()).values() if size > 1):
            lines.append(
                f"{grouped:,} rows share a group with another row, or nearly copy one. Each group stays on one side."
            )
        if len(set(zip(self._alike.values(), self._group_of.values(), strict=True))) > len(set(self._alike.values())):
            lines.append("Some texts stand in several groups. Such a row is not scored where its like is trained on.")
        in_validation, in_test = corpus.overlapping
        if in_validation and first.validation:
            lines.append(f"Validation rows not used for stopping, as each {_OVERLAP}: {len(in_validation):,}.")
        if in_test:
            lines.append(f"Test rows kept out of the score, as each {_OVERLAP}: {len(in_test):,}.")
        if corpus.validation and not first.validation:
            lines.append("Nothing stops early, so the validation rows are not used in the comparison.")
        if unscored := _sizes(self.source, corpus.target).keys() - _sizes(tested, corpus.target).keys() - {_NO_TAG}:
            listed = listing([repr(corpus.target.names[number]) for number in sorted(unscored)])
            lines.append(f"Trained on but not scored, as no test row has that class: {listed}.")
        return lines

    def _unlike(self, rows: list[Example], seen: list[Example]) -> list[Example]:
        """Groups that share a text such as "thanks" can be on both sides, and then that text must not be scored."""
        texts = {self._alike[row.source_index] for row in seen}
        return [row for row in rows if self._alike[row.source_index] not in texts]

    def _shuffled_groups(self, rows: Sequence[Example], salt: str) -> list[Group]:
        groups: dict[int, Group] = defaultdict(list)
        for row in rows:
            groups[self._group_of[row.source_index]].append(row)

        def place(group: Group) -> bytes:
            return hashlib.sha256((salt + min(map(text_key, group))).encode()).digest()

        return sorted(groups.values(), key=place)

    def _folds(self, folds: int, seed: int) -> list[tuple[list[Example], list[Example]]]:
        """Each tested fold's training and test rows."""
        tested = min(folds, math.ceil(ENOUGH_TEST_ROWS * folds / len(self.source)))
        # Where only some folds are tested, every seed must test the same ones, or its runs could not be compared.
        groups = self._shuffled_groups(self.source, f"folds/{seed if tested == folds else 0}/")
        # No model gets a class right without training on it. But a row with a tag of its own has other tags too,
        # and micro-F1 without such rows would be too high.
        fold_of = self._deal(groups, folds, holds_out_all=self.corpus.target.is_multi_label)
        return [
            (
                [row for row in self.source if fold_of.get(row.source_index) != fold],
                [row for row in self.source if fold_of.get(row.source_index) == fold],
            )
            for fold in range(tested)
        ]

    def _deal(self, groups: Sequence[Group], folds: int, holds_out_all: bool) -> dict[int, int]:
        """Each row's fold. A group that has all rows of some class gets none, unless `holds_out_all`.

        Among tags the rare ones are dealt first and count most, as in Sechidis et al. (2011).
        """
        target = self.corpus.target
        class_sizes = _sizes([row for group in groups for row in group], target)
        rarity = {number: 1 / size if target.is_multi_label else 1 for number, size in class_sizes.items()}
        counts: list[Counter[int]] = [Counter() for _ in range(folds)]
        totals = [0] * folds
        fold_of: dict[int, int] = {}
        sized = [(group, _sizes(group, target)) for group in groups]
        sized.sort(key=lambda pair: (max(rarity[number] for number in pair[1]), len(pair[0])), reverse=True)
        for group, own in sized:
            if not holds_out_all and any(size == class_sizes[number] for number, size in own.items()):
                continue
            crowding = [sum(count[number] * size * rarity[number] for number, size in own.items()) for count in counts]
            fold = min(range(folds), key=lambda fold: (crowding[fold], totals[fold]))
            counts[fold].update(own)
            totals[fold] += len(group)
            fold_of.update((row.source_index, fold) for row in group)
        return fold_of

    def _cut_by_tags(self, rows: Sequence[Example], wanted: Sequence[str]) -> dict[str, list[Example]]:
        """Each part is one fold of the rows that are left."""
        parts = {"train": list(rows)}
        for name in wanted:
            left = parts["train"]
            folds = round(len(left) / (len(rows) * HELD_OUT_SHARES[name]))
            fold_of = self._deal(self._shuffled_groups(left, ""), max(folds, 2), holds_out_all=name == "test")
            parts[name] = [row for row in left if fold_of.get(row.source_index) == 0]
            parts["train"] = [row for row in left if fold_of.get(row.source_index) != 0]
        return parts

    def _cut(self, rows: Sequence[Example], wanted: Sequence[str]) -> dict[str, list[Example]]:
        """Cut the `wanted` parts from `rows`, and leave the rest, with some of every class, as `train`."""
        if self.corpus.target.is_multi_label:
            return self._cut_by_tags(rows, wanted)
        sizes = Counter(row.label for row in rows)
        left = sizes.copy()
        # A class of three rows or more gets one into each part.
        room = {
            name: {label: max(round(size * HELD_OUT_SHARES[name]), int(size >= 3)) for label, size in sizes.items()}
            for name in wanted
        }
        parts: dict[str, list[Example]] = {name: [] for name in ("train", *wanted)}
        for group in self._shuffled_groups(rows, ""):
            counts = Counter(row.label for row in group).items()
            # A group goes where at least half of it fits, so that repeated texts neither flood nor avoid a part.
            fits = (name for name in wanted if all(n <= 2 * room[name][c] and n < left[c] for c, n in counts))
            name = next(fits, "train")
            parts[name] += group
            if name != "train":
                for label, n in counts:
                    room[name][label] -= n
                    left[label] -= n
        return {name: sorted(part) for name, part in parts.items()}


def _classes(row: Example, target: Target) -> tuple[int, ...]:
    return target.classes(row.label) or (_NO_TAG,)


def _sizes(rows: Sequence[Example], target: Target) -> Counter[int]:
    return Counter(number for row in rows for number in _classes(row, target))


def subset(examples: Sequence[Example], target: Target, fraction: float, seed: int) -> list[Example]:
    """A share of each class, at least one row. With one seed, a smaller fraction lies inside a larger one.

    A row with several tags is drawn with the rarest of them.
    """
    sizes = _sizes(examples, target)
    by_class: dict[int, list[Example]] = defaultdict(list)
    for example in examples:
        by_class[min(_classes(example, target), key=sizes.__getitem__)].append(example)
    chosen = set()
    for number, rows in by_class.items():
        random.Random(f"subset/{seed}/{number}").shuffle(rows)
        chosen.update(rows[: max(1, round(len(rows) * fraction))])
    drawn = [row for rows in by_class.values() for row in rows]
    for number in sizes.keys() - by_class.keys():  # a tag that is no row's rarest
        chosen.add(next(row for row in drawn if number in _classes(row, target)))
    return sorted(chosen)
