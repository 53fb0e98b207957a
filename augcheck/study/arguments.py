"""The settings of a study, from flags, from Python, or from a recipe: a YAML file of the same names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from augcheck.arms.arguments import MethodOptions
from augcheck.arms.arm import STRATEGIES
from augcheck.data.arguments import DataArguments
from augcheck.errors import UserError, brief, require, unknown
from augcheck.evaluation.design import DEFAULT_MIN_GAIN
from augcheck.io.hub import check_hub_flags
from augcheck.learners.finetune.arguments import Hyperparameters, parse_trainer_flags, typed_trainer_flags
from augcheck.runs.arguments import check_folds, check_fraction
from augcheck.strength.arguments import StrengthOptions
from augcheck.terminal.flags import flag, from_values, given_flags, typed_values

SMALL, BASE = "small", "base"  # recipes that only say which hardware the defaults should suit
PAPER = "paper"
_PAPER_FILE = Path(__file__).with_name("recipes") / "paper.yaml"


@dataclass
class StudyArguments:
    _argument_group_name = "study"

    recipe: str | None = flag(None, "small, base, paper or a YAML file. By default small on a CPU and base on a GPU.")
    model: list[str] = flag(
        [], "tfidf, frozen:NAME, layers:NAME, names:NAME, or a model to fine-tune. By default a blend of several."
    )
    blend: bool = flag(False, "Blend the learners of --model into one classifier, instead of choosing the best.")
    method: list[str] = flag(
        ["all"],
        "Methods such as eda or 'eda(rate=0.05)', label_names, pseudo_label or file:rows.csv. none only trains.",
    )
    strategy: list[str] = flag(STRATEGIES, "How to train on augmented rows.", choices=STRATEGIES)
    train_fraction: list[float] = flag([1.0], "Shares of the training rows.")
    folds: int | None = flag(None, "Folds of cross-validation where there is no test file. Under steps, 5.")
    time_budget: float = flag(10.0, "Minutes for this command, after downloads. With --seeds, no limit unless given.")
    min_gain: float = flag(100 * DEFAULT_MIN_GAIN, "The study is decided once no arm can gain this many points of F1.")
    seeds: int | None = flag(None, "Run every arm with the seeds 1 to this, instead of a race.")
    language: str | None = flag(None, "The texts' language as a code such as en or de. By default it is detected.")
    unlabeled_file: str | None = flag(None, "Texts without labels, to rank for labelling and for pseudo_label.")
    review_rate: float | None = flag(
        None, "The share of texts like yours that need review. By default 0.05, or what out-of-scope rows teach."
    )
    tasks: list[str] = flag([], "Several built-in tasks in one study, if no other data flag is given.")
    augment_seed: int = flag(0, "The seed of augmentation under training seed 1. Each further seed adds one.")
    output_dir: str = flag("study", "Gets study.json, aug/, results/, report/ and best/.")
    overwrite: bool = flag(
        False, "Go on although the data or the settings have changed. Of unchanged data, make the copies anew."
    )
    dry_run: bool = flag(False, "Print the plan and stop.")
    preview: int = flag(0, "Show each method's edits to this many rows and stop.")
    executor: str = flag("local", "Where to run.", choices=["local", "slurm"])
    workers: int | None = flag(None, "Jobs at once. By default what suits the cores or the GPUs; on Slurm 32.")
    slurm_args: str = flag("{}", 'submitit\'s Slurm parameters as JSON, such as {"partition": "gpu", "time": 600}.')
    latex: bool = flag(False, "Also write the report's tables as LaTeX.")
    pdf: bool = flag(False, "Also write its figures as PDF.")
    push_to_hub: bool = flag(False, "Send the classifier and its card to --hub_model_id.")
    hub_model_id: str | None = flag(None, "OWNER/NAME of the model repository.")
    public: bool = flag(False, "Let everyone read the repository. Without this it is, and must be, private.")

    def check(self) -> None:
        for fraction in self.train_fraction:
            check_fraction(fraction)
        check_folds(self.folds)
        require(self.seeds is None or self.seeds > 0, "--seeds must be above 0.")
        require(self.workers is None or self.workers > 0, "--workers must be above 0.")
        require(self.time_budget > 0, "--time_budget is a number of minutes above 0.")
        require(0 <= self.min_gain <= 100, "--min_gain is a number of points from 0 to 100.")
        require(0 <= (self.review_rate or 0) < 1, "--review_rate is a share under 1, such as 0.05.")
        require(self.preview >= 0, "--preview needs a number of rows.")
        check_hub_flags("model", self.hub_model_id, self.push_to_hub, self.public)


CLASSES = StudyArguments, DataArguments, Hyperparameters, MethodOptions, StrengthOptions


@dataclass
class Settings:
    study: StudyArguments
    data: DataArguments
    hyper: Hyperparameters
    options: MethodOptions
    strength: StrengthOptions
    trainer_flags: dict[str, Any]
    given: dict[str, Any]  # what the user or the recipe set; automatic choices fill in the rest

    @classmethod
    def of(cls, given: Mapping[str, Any], trainer_flags: Mapping[str, Any], chosen: Mapping[str, Any]) -> Settings:
        values = {**chosen, **given}
        return cls(
            from_values(StudyArguments, values),
            from_values(DataArguments, values),
            from_values(Hyperparameters, values),
            from_values(MethodOptions, values),
            from_values(StrengthOptions, values),
            dict(trainer_flags),
            dict(given),
        )

    def with_defaults(self, chosen: Mapping[str, Any]) -> Settings:
        return Settings.of(self.given, self.trainer_flags, chosen)


def from_flags(argv: Sequence[str], description: str | None = None) -> Settings:
    given, rest = given_flags(CLASSES, argv, description)
    return _over_recipe(given, parse_trainer_flags(rest, CLASSES))


def from_keywords(keywords: Mapping[str, Any]) -> Settings:
    given, rest = typed_values(CLASSES, keywords)
    return _over_recipe(given, typed_trainer_flags(rest, CLASSES))


def _over_recipe(given: dict[str, Any], trainer_flags: dict[str, Any]) -> Settings:
    if given.get("recipe") not in (None, SMALL, BASE):
        recipe, rest = typed_values(CLASSES, read_recipe(given["recipe"]))
        if "forward_model" in given:
            recipe.pop("backward_model", None)  # the recipe's belongs to the recipe's forward model
        given, trainer_flags = recipe | given, typed_trainer_flags(rest, CLASSES) | trainer_flags
    require("seed" not in trainer_flags, "A study takes --seeds N, and runs the seeds 1 to N.")
    settings = Settings.of(given, trainer_flags, {})
    if settings.study.push_to_hub:
        require(settings.data.sources or len(settings.study.tasks) < 2, "--push_to_hub needs a study of one task.")
        for name in trainer_flags:
            require(not name.startswith("hub_"), f"--{name} does not apply. Use --public or `hf auth login`.")
    for part in settings.study, settings.hyper, settings.options, settings.strength:
        part.check()
    return settings


def read_recipe(name: str) -> dict[str, Any]:
    """Its values stay as they are typed, as a flag's do: YAML alone would make `no` False and `007` a number."""
    path = _PAPER_FILE if name == PAPER else Path(name)
    if not path.is_file():
        raise unknown("recipe", name, [SMALL, BASE, PAPER, "a YAML file"])
    try:
        typed, plain = (yaml.load(path.read_bytes(), loader) or {} for loader in (yaml.SafeLoader, yaml.BaseLoader))
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not valid YAML ({brief(error)}).") from None
    require(isinstance(typed, dict), f"{path} must hold lines such as `seeds: 5`, named like the flags.")
    # An empty entry stays empty, and a mapping such as slurm_args keeps its numbers.
    return {key: typed[key] if isinstance(typed.get(key, ""), dict | None) else value for key, value in plain.items()}
