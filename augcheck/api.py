"""augcheck from Python. Keyword options have the names of the commands' flags; mistakes raise `UserError`.

The functions print nothing. Those that take a `Dataset` or a `DataFrame` give back the same type.
"""

__lazy_modules__ = [
    "augcheck.arms",
    "augcheck.arms.arguments",
    "augcheck.arms.engine",
    "augcheck.arms.method",
    "augcheck.arms.run",
    "augcheck.data",
    "augcheck.data.arguments",
    "augcheck.data.corpus",
    "augcheck.data.load",
    "augcheck.io",
    "augcheck.nn.hardware",
    "augcheck.runs.selection",
    "augcheck.serving.predict",
    "augcheck.strength",
    "augcheck.strength.arguments",
    "augcheck.study",
    "augcheck.study.result",
    "augcheck.study.run",
    "augcheck.terminal.console",
    "augcheck.terminal.flags",
    "datasets",
    "pandas",
    "pyarrow",
]

import warnings
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import fields
from pathlib import Path
from typing import Any

import pyarrow as pa
from datasets import Dataset, DatasetDict
from pandas import DataFrame

from augcheck.arms import registry
from augcheck.arms.arguments import MethodOptions
from augcheck.arms.engine import Augmenter
from augcheck.arms.method import Method
from augcheck.arms.run import augment_rows
from augcheck.data import sources
from augcheck.data.arguments import DataArguments
from augcheck.data.corpus import Corpus
from augcheck.data.load import from_tables
from augcheck.errors import UserError, require, unknown
from augcheck.io import tables
from augcheck.learners.classifier import Classifier
from augcheck.nn.hardware import cpu_only
from augcheck.runs.selection import for_export
from augcheck.serving.loading import open_classifier
from augcheck.serving.predict import ADDED_COLUMNS, rows_with_texts, with_predictions
from augcheck.strength import scoring
from augcheck.strength.arguments import StrengthOptions
from augcheck.study import arguments, plan
from augcheck.study.result import StudyResult
from augcheck.study.run import carry_out
from augcheck.terminal.console import quiet
from augcheck.terminal.flags import typed_values

__all__ = ["StudyResult", "UserError", "augment", "load", "predict", "run_study", "score_strength"]
type Rows = Dataset | DataFrame


def _options[Options: (MethodOptions, StrengthOptions)](cls: type[Options], given: Mapping[str, Any]) -> Options:
    typed, strange = typed_values([cls], given)
    if strange:
        raise unknown("option", min(strange), [field.name for field in fields(cls)])
    options = cls(**typed)
    options.check()
    return options


def _table(rows: Rows, name: str) -> tables.Table:
    require(isinstance(rows, Dataset | DataFrame), "Give one Dataset or DataFrame, such as dataset['train'].")
    return tables.from_dataframe(rows, name) if isinstance(rows, DataFrame) else tables.from_dataset(rows, name)


def augment(
    dataset: Rows,
    method: str,
    *,
    seed: int = 0,
    text_column: str | None = None,
    text_pair_column: str | None = None,
    label_column: str | Sequence[str] | None = None,
    label_separator: str | None = None,
    use_cpu: bool = False,
    **options: Any,
) -> Rows:
    """The copies of every row of `dataset`, in the layout of `aug/<method>`. Pass training rows only."""
    named = {"text_column": text_column, "text_pair_column": text_pair_column, "label_column": label_column}
    data = DataArguments(**typed_values([DataArguments], named)[0], label_separator=label_separator)
    corpus = from_tables("dataset", {"train": _table(dataset, "dataset")}, data)
    methods = registry.resolve_writers([method])
    require(len(methods) == 1, "augment takes one method at a time.")
    for note in corpus.notes:  # each says that rows were left out
        warnings.warn(note, stacklevel=2)
    with quiet(), cpu_only(use_cpu):
        copies = augment_rows(corpus, Augmenter(methods[0], _options(MethodOptions, options), seed))
        if methods[0].balance or methods[0].filter:
            copies = _selected(copies, corpus, methods[0])
    return copies.to_pandas() if isinstance(dataset, DataFrame) else Dataset(copies)


def _selected(copies: pa.Table, corpus: Corpus, method: Method) -> pa.Table:
    source = {row.source_index: row for row in corpus.train}
    cells = zip(copies["source_index"].to_pylist(), copies[corpus.columns.text].to_pylist(), strict=True)
    examples = [source[index]._replace(text=text) for index, text in cells]
    kept = set(map(id, for_export(examples, corpus, method.balance, method.filter)))  # equal copies count apart
    return copies.filter(pa.array([id(example) in kept for example in examples], pa.bool_()))


def score_strength(
    original: Sequence[str], augmented: Sequence[str], *, precision: str = "auto", use_cpu: bool = False, **options: Any
) -> Dataset:
    """One row of similarities for each pair, such as `score_strength(rows["original_text"], rows["text"])`."""
    require(not isinstance(original, str) and len(original) == len(augmented), "Give two lists of texts of one length.")
    chosen, pairs, scores = _options(StrengthOptions, options), list(zip(original, augmented, strict=True)), {}
    require(chosen.strength_rows is None, "score_strength scores every pair that it is given. Pass a sample instead.")
    with quiet(), cpu_only(use_cpu):
        for name in chosen.settings():
            scored = scoring.score(scoring.load_metric(name, chosen, precision), pairs)
            scores[name] = [scored[pair] for pair in pairs]
    return Dataset.from_dict(scores)


def run_study(
    dataset: Rows | DatasetDict | None = None,
    *,
    output_dir: str | Path = "study",
    verbose: bool = False,
    **options: Any,
) -> StudyResult:
    """The `augcheck` command, on `dataset` or on what the data options name. Failed work is listed in the result."""
    settings = arguments.from_keywords({"output_dir": output_dir, **options})
    is_for_show = verbose or settings.study.dry_run or settings.study.preview
    with nullcontext() if is_for_show else quiet():
        if dataset is None:
            corpora = plan.load_corpora(settings)
        else:
            require(not settings.data.sources, "Give a dataset or a data option, not both.")
            splits = sources.standard_splits(dataset, "The dataset")
            corpora = [
                from_tables("dataset", {name: _table(rows, name) for name, rows in splits.items()}, settings.data)
            ]
        return carry_out(plan.plan_study(settings, corpora))


def load(model: str | Path) -> Classifier:
    """A saved classifier, such as `study/best/model` or a Hub id. Several threads may call it at once.

    It has `predict`, `predict_proba` and `classes_` as in scikit-learn, and `answers`.
    """
    return open_classifier(model)


def predict(
    model: str | Path | Classifier,
    dataset: Rows | Sequence[str | Sequence[str]],
    *,
    text_column: str | None = None,
    text_pair_column: str | None = None,
) -> Rows | list[Any]:
    """The labels of a list of texts. A table comes back with `prediction`, `confidence` and `needs_review`."""
    classifier = model if isinstance(model, Classifier) else load(model)
    if isinstance(dataset, list) or not isinstance(dataset, DataFrame | Dataset):  # a list spares their import
        return classifier.predict(dataset)
    data = DataArguments(text_column=text_column, text_pair_column=text_pair_column)
    table = _table(dataset, "dataset")
    names = ADDED_COLUMNS
    require(not set(names) & table.columns.keys(), f"Rename the dataset's column {' or '.join(names)}.")
    columns = with_predictions(table, rows_with_texts(table, classifier, data), classifier)
    if isinstance(dataset, DataFrame):
        return dataset.assign(**{name: columns[name] for name in names})
    for name in names:
        dataset = dataset.add_column(name, columns[name])
    return dataset
