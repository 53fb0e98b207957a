"""Where an arm's rows come from. Each source gives a run only the rows that cannot tell it about its test rows."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

from augcheck.arms.added import NO_SOURCE, usable
from augcheck.arms.catalogue import FILE_PREFIX, LABEL_NAMES, PSEUDO_LABEL
from augcheck.arms.method import Method
from augcheck.arms.own_rows import with_origins
from augcheck.arms.sets import AugmentedSet
from augcheck.data import outside
from augcheck.data.arguments import DataArguments
from augcheck.data.class_names import worded_names
from augcheck.data.corpus import Corpus, Example
from augcheck.data.near_copies import find_groups
from augcheck.data.target import Target
from augcheck.errors import require
from augcheck.io import store

_VERSION = 2  # raise it with any change here that gives the same flags other rows
_MOST_UNLABELLED = 5_000


@dataclass(frozen=True)
class RowSource:
    method: str  # spelled as --method takes it
    recipe: dict[str, Any]  # every setting that decides the rows or their use
    rows_for: Callable[[Sequence[Example]], list[Example]]  # for a run that trains on the given source rows
    unlabelled: list[Example] = field(default_factory=list)  # texts for each run to label itself
    covered: frozenset[int] | None = None  # for an augmented set, the source rows that its method was applied to
    file: str | None = None  # that its rows are read from
    notes: list[str] = field(default_factory=list)

    @property
    def edits_rows(self) -> bool:
        return self.covered is not None


def from_set(folder: Path, corpus: Corpus) -> RowSource:
    made = AugmentedSet(folder)
    return RowSource(made.method, made.recipe, lambda rows: made.copies_of(rows, corpus), covered=made.covered)


def made_per_run(
    method: Method, corpus: Corpus, data: DataArguments, unlabeled_file: str | None, descriptions: Mapping[str, str]
) -> RowSource:
    """The source of a method that makes no set."""
    name, recipe = method.steps[0].name, {"version": _VERSION, "balance": method.balance, "filter": method.filter}
    if name == LABEL_NAMES:
        texts = _class_texts(corpus, descriptions)
        return RowSource(
            method.name, recipe | {"texts": store.fingerprint(texts)}, partial(_named, texts, corpus.target)
        )
    if name == PSEUDO_LABEL:
        require(unlabeled_file, "pseudo_label needs texts without labels. Give them as --unlabeled_file.")
        unlabelled = read_unlabelled(unlabeled_file or "", corpus, data)
        return RowSource(
            method.name, recipe | {"texts": store.fingerprint(unlabelled)}, partial(usable, []), unlabelled
        )
    file = name.removeprefix(FILE_PREFIX)
    rows = outside.read_rows(file, corpus, data)
    added = with_origins(rows, corpus)
    note = (
        f"{file}: {len(rows):,} new rows. {sum(bool(origin) for _, origin in added):,} come from or resemble a "
        f"training row, and are used only beside it. "
        f"{len(rows) - len(added):,} resemble a held-out row, and are left out."
    )
    return RowSource(
        method.name, recipe | {"rows": store.fingerprint(added)}, partial(usable, added), file=file, notes=[note]
    )


def _class_texts(corpus: Corpus, descriptions: Mapping[str, str]) -> list[list[str]]:
    require(corpus.columns.first is None, "label_names does not apply to pairs of texts.")
    require(
        descriptions or worded_names(corpus),
        "label_names needs classes with names, and these have codes. Describe them with --label_descriptions.",
    )
    names = worded_names(corpus) or [""] * len(corpus.target)
    described = zip(names, corpus.target.names, strict=True)
    return [[text for text in (name, descriptions.get(label)) if text] for name, label in described]


def _named(texts: list[list[str]], target: Target, training: Sequence[Example]) -> list[Example]:
    """Each class's name and description as copies of two of its rows each, which gives them about a row's weight."""
    by_class = defaultdict(list)
    for row in training:
        for number in target.classes(row.label):
            by_class[number].append(row)
    copies = []
    for number, rows in by_class.items():
        label = target.label([number])
        copies += [row._replace(text=text, label=label) for text, row in zip(texts[number] * 2, cycle(rows))]
    return copies


def read_unlabelled(file: str, corpus: Corpus, data: DataArguments) -> list[Example]:
    """At most a fixed sample, without the near-copies of any labelled row: those might be a test row."""
    texts = outside.read_texts(file, corpus, data)
    distinct = sorted({row._replace(source_index=NO_SOURCE) for row in texts}, key=store.fingerprint)[:_MOST_UNLABELLED]
    labelled = [row._replace(group=None) for row in (*corpus.train, *corpus.validation, *corpus.test)]
    groups = find_groups([*labelled, *distinct])
    taken = set(groups[: len(labelled)])
    kept = [row for row, group in zip(distinct, groups[len(labelled) :], strict=True) if group not in taken]
    require(kept, "Every text of --unlabeled_file is, or nearly copies, a labelled row. Give other texts.")
    return kept
