"""The flags of a study. A recipe is a YAML file of the same names, which flags override."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import yaml

from augcheck.arms import STRATEGIES
from augcheck.augment.arguments import MethodOptions
from augcheck.cli import flag, parser_for
from augcheck.data.arguments import DataArguments
from augcheck.errors import UserError, brief, require, unknown
from augcheck.finetune.arguments import Hyperparameters, parse_trainer_flags
from augcheck.strength.arguments import StrengthOptions

_RECIPES = Path(__file__).with_name("recipes")


@dataclass
class StudyArguments:
    _argument_group_name = "study"

    recipe: str | None = flag(None, "small, base, paper or a YAML file. By default small on a CPU and base on a GPU.")
    model: list[str] = flag([], "The classifiers to fine-tune. By default the recipe's.")
    method: list[str] = flag(["all"], "The methods to try. The baseline and the copy control are always run.")
    strategy: list[str] = flag(STRATEGIES, "How to train on augmented rows.", choices=STRATEGIES)
    train_fraction: list[float] = flag([1.0], "Shares of the training rows.")
    seeds: int = flag(5, "Runs per arm, with the seeds 1 to this. Fewer than five give very wide intervals.")
    tasks: list[str] = flag([], "Several built-in tasks in one study, if no other data flag is given.")
    augment_seed: int = flag(0, "The seed of augmentation, as run_augment.py's --seed.")
    output_dir: str = flag("study", "Gets aug/, results/ and report/.")
    overwrite: bool = flag(False, "Replace augmented sets that were made with other settings or from other data.")
    dry_run: bool = flag(False, "Print the plan and stop.")
    executor: str = flag("local", "Where to run.", choices=["local", "slurm"])
    workers: int | None = flag(None, "Jobs at once. Locally one per GPU, or one on a CPU; on Slurm 32.")
    slurm_args: str = flag("{}", 'submitit\'s Slurm parameters as JSON, such as {"partition": "gpu", "time": 600}.')
    latex: bool = flag(False, "Also write the report's tables as LaTeX.")
    pdf: bool = flag(False, "Also write its figures as PDF.")


CLASSES = StudyArguments, DataArguments, Hyperparameters, MethodOptions, StrengthOptions


@dataclass
class Settings:
    study: StudyArguments
    data: DataArguments
    hyper: Hyperparameters
    options: MethodOptions
    strength: StrengthOptions
    trainer_flags: dict[str, Any]
    choice: str = ""  # why this recipe, if the user named none


def as_flags(values: Mapping[str, Any]) -> list[str]:
    flags = []
    for name, value in values.items():
        if isinstance(value, list | tuple):
            flags += [f"--{name}", *map(str, value)] if value else []
        elif value is not None:
            text = json.dumps(value) if isinstance(value, dict) else str(value)
            flags += [f"--{name}={text}"] if text.startswith("-") else [f"--{name}", text]
    return flags


def changed(arguments: Any) -> dict[str, Any]:
    """The fields of a dataclass of flags that are not at their defaults."""
    default = type(arguments)()
    return {
        f.name: value for f in fields(arguments) if (value := getattr(arguments, f.name)) != getattr(default, f.name)
    }


def read_recipe(name: str) -> dict[str, Any]:
    built_in = {path.stem: path for path in sorted(_RECIPES.glob("*.yaml"))}
    path = built_in.get(name, Path(name))
    if not path.is_file():
        raise unknown("recipe", name, [*built_in, "a YAML file"])
    try:
        recipe = yaml.safe_load(path.read_bytes()) or {}
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not valid YAML ({brief(error)}).") from None
    require(isinstance(recipe, dict), f"{path} must hold lines such as `seeds: 5`, named like the flags.")
    return recipe


def parse(argv: Sequence[str]) -> Settings:
    """The recipe's entries go before the flags, so the flags win and both are checked alike."""

    def read(flags: Sequence[str]) -> tuple[Any, ...]:
        return parser_for(CLASSES).parse_args_into_dataclasses(list(flags), True, look_for_args_file=False)

    given, choice = read(argv)[0], ""
    recipe = read_recipe(given.recipe) if given.recipe else {}
    if not given.recipe or not (given.model or recipe.get("model")):
        from augcheck.nn.hardware import detect

        on_gpu = given.executor == "slurm" or detect().device == "cuda"
        name = "base" if on_gpu else "small"
        suited = read_recipe(name)
        recipe = {"model": suited["model"], **recipe} if given.recipe else suited
        choice = f"Using the {'model of the ' * bool(given.recipe)}recipe {name}, which suits it."
    if any(word.startswith(("--forward_model", "--forward-model")) for word in argv):
        recipe.pop("backward_model", None)  # the recipe's belongs to the recipe's forward model
    study, data, hyper, options, strength, rest = read([*as_flags(recipe), *argv])
    trainer_flags = parse_trainer_flags(rest, CLASSES)
    require("seed" not in trainer_flags, "A study takes --seeds N, and runs the seeds 1 to N.")
    return Settings(study, data, hyper, options, strength, trainer_flags, choice)
