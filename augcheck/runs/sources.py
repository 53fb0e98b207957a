"""Where an arm's rows come from. Each source gives a run only the rows that cannot tell it about its test rows."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np

from augcheck.arms.sets import AugmentedSet
from augcheck.data import outside
from augcheck.data.arguments import DataArguments
from augcheck.data.corpus import Corpus, Example
from augcheck.data.near_copies import find_groups
from augcheck.errors import require
from augcheck.io import store
from augcheck.learners.tfidf import Vocabulary, count_terms

LABEL_NAMES, PSEUDO_LABEL, FILE_PREFIX = "label_names", "pseudo_label", "file:"
_VERSION = 1  # raise it with any change here that gives the same flags other rows
_MOST_UNLABELLED = 5_000
_WITH_SETTINGS = re.compile(r"(?P<name>.*?)(?:\((?P<settings>(?:\s*\w+\s*=[^(),]*,?)+)\))?", re.DOTALL)


@dataclass(frozen=True)
class CopySource:
    method: str  # spelled as --method takes it
    recipe: dict[str, Any]  # every setting that decides the rows or their use
    # The rows for a run that trains on the given source rows. Each has the source_index of one of those.
    copies_of: Callable[[Sequence[Example]], list[Example]]
    # Texts for each run to label itself.
    unlabelled: list[Example] = field(default_factory=list)
    covered: frozenset[int] | None = None  # for an augmented set, the source rows that its method was applied to


def is_made_per_run(method: str) -> bool:
    """Whether this arm needs no augmented set."""
    return method.startswith(FILE_PREFIX) or _split_settings(method)[0] in (LABEL_NAMES, PSEUDO_LABEL)


def from_set(folder: Path, corpus: Corpus) -> CopySource:
    made = AugmentedSet(folder)
    return CopySource(made.method, made.recipe, lambda rows: made.copies_of(rows, corpus), covered=made.covered)


def made_per_run(
    method: str, corpus: Corpus, data: DataArguments, unlabeled_file: str | None, descriptions: Mapping[str, str]
) -> CopySource:
    name, settings = _split_settings(method)
    unknown = settings.keys() - {"balance", "filter"}
    require(not unknown, f"{name} has no setting {min(unknown, default='')!r}. It takes: balance, filter.")
    require(set(settings.values()) <= {"true", "false"}, f"In {method}, balance and filter are true or false.")
    switches = {key: settings.get(key) == "true" for key in ("balance", "filter")}
    listed = ",".join(f"{key}=true" for key, is_on in switches.items() if is_on)
    spelled, recipe = f"{name}({listed})" if listed else name, {"version": _VERSION, **switches}

    if name == LABEL_NAMES:
        texts = _class_texts(corpus, descriptions)
        return CopySource(spelled, recipe | {"texts": store.fingerprint(texts)}, lambda rows: _named(rows, texts))
    if name == PSEUDO_LABEL:
        require(unlabeled_file, "pseudo_label needs texts without labels. Give them as --unlabeled_file.")
        unlabelled = _unlabelled(outside.read_texts(unlabeled_file or "", corpus, data), corpus)
        return CopySource(spelled, recipe | {"texts": store.fingerprint(unlabelled)}, lambda rows: [], unlabelled)
    rows = _following_their_likes(outside.read_rows(name.removeprefix(FILE_PREFIX), corpus, data), corpus)

    def copies_of(training: Sequence[Example]) -> list[Example]:
        own = {row.source_index for row in training}
        return [row for row in rows if row.source_index in own]

    return CopySource(spelled, recipe | {"rows": store.fingerprint(rows)}, copies_of)


def _split_settings(method: str) -> tuple[str, dict[str, str]]:
    match = _WITH_SETTINGS.fullmatch(method)
    assert match is not None  # the name takes whatever is left
    pairs = (setting.lower().partition("=") for setting in (match["settings"] or "").split(",") if setting.strip())
    name = match["name"] if method.startswith(FILE_PREFIX) else match["name"].strip().lower().replace("-", "_")
    return name, {key.strip(): value.strip() for key, _, value in pairs}


def has_worded_labels(corpus: Corpus) -> bool:
    """Whether the classes have names that could stand as texts, and not codes such as 0, B or LABEL_1."""
    return corpus.columns.first is None and all(
        re.search(r"[^\W\d_]{3}", _worded(name)) for name in corpus.target.names
    )


def _worded(label: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[_\-./]+", " ", label).lower()
    return " ".join(re.sub(r"^(?:label|class) ?(?=\d)", "", spaced).split())


def _class_texts(corpus: Corpus, descriptions: Mapping[str, str]) -> list[list[str]]:
    require(corpus.columns.first is None, "label_names does not apply to pairs of texts.")
    require(
        descriptions or has_worded_labels(corpus),
        "label_names needs classes with names, and these have codes. Describe them with --label_descriptions.",
    )
    names = [_worded(name) if has_worded_labels(corpus) else "" for name in corpus.target.names]
    described = zip(names, corpus.target.names, strict=True)
    return [[text for text in (name, descriptions.get(label)) if text] for name, label in described]


def _named(training: Sequence[Example], texts: list[list[str]]) -> list[Example]:
    """Each class's name and description as copies of two of its rows each, which gives them about a row's weight."""
    by_class = defaultdict(list)
    for row in training:
        by_class[row.label].append(row)
    copies = []
    for label, rows in by_class.items():
        copies += [row._replace(text=text) for text, row in zip(texts[label] * 2, cycle(rows))]
    return copies


def _unlabelled(texts: list[Example], corpus: Corpus) -> list[Example]:
    """At most a fixed sample, without the near-copies of any labelled row: those might be a test row."""
    distinct = sorted({row._replace(source_index=-1) for row in texts}, key=store.fingerprint)[:_MOST_UNLABELLED]
    labelled = [row._replace(group=None) for row in (*corpus.train, *corpus.validation, *corpus.test)]
    groups = find_groups([*labelled, *distinct])
    taken = set(groups[: len(labelled)])
    kept = [row for row, group in zip(distinct, groups[len(labelled) :], strict=True) if group not in taken]
    require(kept, "Every text of --unlabeled_file is, or nearly copies, a labelled row. Give other texts.")
    return kept


def _following_their_likes(rows: list[Example], corpus: Corpus) -> list[Example]:
    """Make each row a copy of the source row that it most resembles. One most like a given held-out row is left out.

    A row that names its source keeps it. Nothing is known about the others, so any might be a rewritten test row.
    """

    def joined(examples: Sequence[Example]) -> Any:
        return count_terms([Example(0, f"{row.first or ''} {row.text}", 0) for row in examples])

    counts = joined([*corpus.validation, *corpus.test, *corpus.train])  # held-out rows first, so that they win a tie
    vocabulary, held_out = Vocabulary.of(counts), len(corpus.validation) + len(corpus.test)
    known = vocabulary(counts).T.tocsr()
    step = max(1, 20_000_000 // known.shape[1])
    copies = []
    for start in range(0, len(rows), step):
        some = rows[start : start + step]
        likes = np.asarray((vocabulary(joined(some)) @ known).toarray().argmax(1)) - held_out
        for row, like in zip(some, likes, strict=True):
            if row.source_index >= 0:
                copies.append(row)
            elif like >= 0:
                copies.append(row._replace(source_index=corpus.train[like].source_index))
    return copies
