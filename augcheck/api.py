"""augcheck from Python. Keyword options have the names of the commands' flags; mistakes raise `UserError`."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa
from datasets import Dataset, DatasetDict

from augcheck.augment import registry
from augcheck.augment.arguments import MethodOptions
from augcheck.augment.engine import Augmenter
from augcheck.augment.run import as_table
from augcheck.console import say
from augcheck.data import sources, tables
from augcheck.data.arguments import DataArguments
from augcheck.data.load import from_tables
from augcheck.errors import UserError, require, unknown
from augcheck.strength import scoring
from augcheck.strength.arguments import StrengthOptions
from augcheck.study import arguments, plan
from augcheck.study.run import StudyResult, carry_out

__all__ = ["StudyResult", "UserError", "augment", "run_study", "score_strength"]
_Options = TypeVar("_Options", MethodOptions, StrengthOptions)


def _options(cls: type[_Options], given: Mapping[str, Any]) -> _Options:
    defaults = {field.name: getattr(cls(), field.name) for field in fields(cls)}
    if strange := sorted(given.keys() - defaults.keys()):
        raise unknown("option", strange[0], defaults)
    options = cls(**{k: [v] if isinstance(defaults[k], list) and isinstance(v, str) else v for k, v in given.items()})  # type: ignore[arg-type]
    options.check()
    return options


def augment(
    dataset: Dataset,
    method: str,
    *,
    seed: int = 0,
    text_column: str | None = None,
    text_pair_column: str | None = None,
    label_column: str | None = None,
    **options: Any,
) -> Dataset:
    """Every row of `dataset`, augmented, in the layout of `aug/<method>`. Pass training rows only."""
    require(isinstance(dataset, Dataset), "augment takes one Dataset, such as dataset['train'].")
    data = DataArguments(text_column=text_column, text_pair_column=text_pair_column, label_column=label_column)
    corpus = from_tables("dataset", {"train": tables.from_dataset(dataset, "dataset")}, data)
    methods = registry.resolve([method])
    require(len(methods) == 1, "augment takes one method at a time.")
    augmenter = Augmenter(methods[0], _options(MethodOptions, options), seed)
    for note in corpus.notes:
        say(note)
    return Dataset(
        pa.concat_tables(as_table(corpus, chunk, augmenter(chunk)) for chunk in augmenter.chunks(corpus.train))
    )


def score_strength(
    original: Sequence[str], augmented: Sequence[str], *, precision: str = "auto", **options: Any
) -> Dataset:
    """One row of similarities for each pair, such as `score_strength(rows["original_text"], rows["text"])`."""
    require(not isinstance(original, str) and len(original) == len(augmented), "Give two lists of texts of one length.")
    chosen, pairs, scores = _options(StrengthOptions, options), list(zip(original, augmented, strict=True)), {}
    require(chosen.strength_rows is None, "score_strength scores every pair that it is given. Pass a sample instead.")
    for name in chosen.settings():
        scored = scoring.score(scoring.load_metric(name, chosen, precision), pairs)
        scores[name] = [scored[pair] for pair in pairs]
    return Dataset.from_dict(scores)


def run_study(
    dataset: Dataset | DatasetDict | None = None, *, output_dir: str | Path = "study", **options: Any
) -> StudyResult:
    """The `augcheck` command, on `dataset` or on what the data options name. Failed work is listed in the result."""
    settings = arguments.parse(arguments.as_flags({"output_dir": output_dir, **options}))
    if dataset is None:
        return carry_out(plan.plan_study(settings, plan.load_corpora(settings)))
    data = settings.data
    require(not data.sources, "Give a dataset or a data option, not both.")
    settings.study.tasks = []
    given = {
        split: tables.from_dataset(rows, split)
        for split, rows in sources.standard_splits(dataset, "The dataset").items()
    }
    return carry_out(plan.plan_study(settings, [from_tables("dataset", given, data)]))
