"""A method as the user asked for it: one or more steps from the catalogue, with settings of their own."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from augcheck.arms import catalogue, writers
from augcheck.arms.arguments import MAX_COPIES, MethodOptions
from augcheck.arms.methods import generation, user_code
from augcheck.errors import UserError, require
from augcheck.io import resources, store

BALANCED_COPIES = 4  # balancing chooses among a row's copies, so it needs several
SHARED_SETTINGS = "num_copies", "balance", "filter"  # these hold for the whole method, whichever step names them
_SOURCES = "_model", "_file", "vectors", "descriptions"  # how the names of options end that hold a model or a file


@dataclass(frozen=True)
class Step:
    name: str  # such as eda, nlpaug:KeyboardAug or mine:shout
    entry: catalogue.Entry
    settings: tuple[tuple[str, Any], ...] = ()  # in the order of `settable`; they win over the flags

    @property
    def settable(self) -> list[str]:
        """The settings that belong to this step alone."""
        sources = [name for name in self.entry.options if name.endswith(_SOURCES)]
        return sources if self.entry.rate is None else ["rate", *sources]

    def arguments(self, options: MethodOptions) -> dict[str, Any]:
        arguments = {name: getattr(options, name) for name in self.entry.options}
        if self.entry.rate is not None:
            arguments["rate"] = float(self.entry.rate if options.rate is None else options.rate)
        return arguments | dict(self.settings)

    def recipe(self, options: MethodOptions) -> dict[str, Any]:
        recipe = self.arguments(options)
        recipe.pop("llm_concurrency", None)  # it changes only the speed
        for name, value in recipe.items():
            is_on_a_server = name == "llm_model" and recipe["llm_url"]
            if value and name.endswith(_SOURCES) and not is_on_a_server:
                recipe[name] = store.identify(value)
        if self.entry == catalogue.FUNCTION:
            recipe["code"] = user_code.fingerprint(self.name)
        if self.entry.decodes and self.entry.models(self.arguments(options)):
            recipe["decoding"] = generation.DECODING
        return recipe

    def build(self, options: MethodOptions) -> writers.Writer:
        arguments = self.arguments(options)
        if self.entry in (catalogue.FUNCTION, catalogue.NLPAUG):
            arguments["name"] = self.name
        assert self.entry.builder is not None
        built = self.entry.builder(**arguments)
        return built if isinstance(built, writers.Writer) else writers.from_editor(built)


@dataclass(frozen=True, repr=False)
class Method:
    steps: tuple[Step, ...]  # each works on what the one before it wrote
    num_copies: int | None = None  # None leaves it to --num_copies
    balance: bool = False  # a study gives the copies to the small classes; the stored rows are the same
    filter: bool = False  # a study drops the copies whose label seems lost; the stored rows are the same

    def __repr__(self) -> str:
        return f"Method({self.name!r})"

    @property
    def name(self) -> str:
        """The one spelling of this method, which --method accepts."""
        shared = {name: getattr(self, name) for name in SHARED_SETTINGS if getattr(self, name)}
        *earlier, last = self.steps
        spelled = [_spell(step.name, dict(step.settings)) for step in earlier]
        return "+".join([*spelled, _spell(last.name, dict(last.settings) | shared)])

    @property
    def makes_a_set(self) -> bool:
        return self.steps[0].entry.builder is not None

    @property
    def english(self) -> bool:
        """Whether the method works on English text only."""
        return any(step.entry.english for step in self.steps)

    @property
    def rows_per_second(self) -> float:
        return 1 / math.fsum(1 / step.entry.rows_per_second for step in self.steps)

    def copies(self, options: MethodOptions) -> int:
        """How many times the method is applied to each source row."""
        if self.num_copies is not None:
            return self.num_copies
        if self.balance and options.num_copies == 1:
            return BALANCED_COPIES
        return options.num_copies

    def is_random(self, options: MethodOptions) -> bool:
        """Whether another seed gives other rows."""
        return any(step.entry.is_random(step.arguments(options), self.copies(options)) for step in self.steps)

    def models(self, options: MethodOptions) -> list[str]:
        """The Hub ids and folders of the models that the method loads."""
        return list(dict.fromkeys(name for step in self.steps for name in step.entry.models(step.arguments(options))))

    def language_data(self, options: MethodOptions) -> None:
        """Fetch WordNet and the like now, so that the method needs no connection for them later."""
        for step in self.steps:
            replacement = step.entry.data_replaced_by
            if not (replacement and step.arguments(options)[replacement]):
                for name in step.entry.language_data:
                    resources.fetch(name)

    def with_settings(self, **settings: Any) -> Method:
        """The method with these settings. One that belongs to a step goes to the last step that takes it."""
        steps, shared = list(self.steps), {}
        shareable = SHARED_SETTINGS if self.makes_a_set else SHARED_SETTINGS[1:]
        for name, value in settings.items():
            takers = [position for position, step in enumerate(steps) if name in step.settable]
            if name in shareable:
                shared[name] = _checked(self.name, name, value)
            elif takers:
                step = steps[takers[-1]]
                own = dict(step.settings) | {name: _checked(self.name, name, value)}
                steps[takers[-1]] = replace(step, settings=tuple((k, own[k]) for k in step.settable if k in own))
            else:
                known = dict.fromkeys([*(key for step in steps for key in step.settable), *shareable])
                raise UserError(f"{self.name} has no setting {name!r}. It takes: {', '.join(known)}.")
        return replace(self, steps=tuple(steps), **shared)

    def recipe(self, options: MethodOptions, seed: int) -> dict[str, Any]:
        """Every setting that can change this method's rows or their use, and no other."""
        recipe = {
            "num_copies": self.copies(options),
            "seed": seed,
            "protect": sorted(set(options.protect)),
            "balance": self.balance,
            "filter": self.filter,
            "version": "+".join(str(step.entry.version) for step in self.steps),
        }
        if len(self.steps) == 1:
            return recipe | self.steps[0].recipe(options)
        for number, step in enumerate(self.steps, 1):
            recipe |= {f"step {number} {name}": value for name, value in step.recipe(options).items()}
        return recipe


def _spell(name: str, settings: Mapping[str, Any]) -> str:
    if not settings:
        return name
    listed = ",".join(f"{key}={'true' if value is True else value}" for key, value in settings.items())
    return f"{name}({listed})"


def _checked(method: str, name: str, value: Any) -> Any:
    """A setting's value in its proper type. It may come as text from a flag, or as a value from Python."""
    text = str(value).strip()
    if name in ("balance", "filter"):
        require(text.lower() in ("true", "false"), f"In {method}, {name} is true or false, not {text!r}.")
        return text.lower() == "true"
    if name == "num_copies":
        valid = text.isdecimal() and len(text) < 10 and 1 <= int(text) <= MAX_COPIES
        require(valid, f"In {method}, num_copies is a whole number from 1 to {MAX_COPIES}, not {text!r}.")
        return int(text)
    if name == "rate":
        try:
            rate = float(text)
        except ValueError:
            rate = math.nan
        require(0 <= rate <= 1, f"In {method}, rate is a share such as 0.3, not {text!r}.")
        return rate
    require(
        text and not set(text) & set("(),"),
        f"In {method}, {name} needs a name without commas or brackets. Give any other with --{name}.",
    )
    return text
