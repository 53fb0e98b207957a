"""From what --method says to methods: `eda`, `eda(rate=0.05,num_copies=4)`, `back_translation+word_deletion`."""

import re
from collections.abc import Sequence
from pathlib import Path

from augcheck.arms import catalogue
from augcheck.arms.arguments import MethodOptions
from augcheck.arms.catalogue import METHODS
from augcheck.arms.descriptions import read_descriptions
from augcheck.arms.method import SHARED_SETTINGS, Method, Step
from augcheck.data.corpus import Corpus
from augcheck.errors import UserError, require, unknown
from augcheck.nn.loading import read_config

_STEP = re.compile(r"(?P<name>[\w.:-]+)\s*(?:\((?P<settings>[^()]*)\))?")
_FILE = re.compile(
    r"(?P<name>file:.+?)(?:\((?P<settings>(?:\s*\w+\s*=[^(),]*,?)+)\))?", re.DOTALL
)  # a path may hold anything
_PLUS_OUTSIDE_BRACKETS = re.compile(r"\+(?![^()]*\))")


def resolve(names: Sequence[str]) -> list[Method]:
    """The methods that these names ask for, in order and each once. `all` stands for the paper's twelve."""
    require(names, "Name a --method, or all. See --list_methods.")
    chosen: list[Method] = []
    for spec in names:
        texts = [spec] if spec.startswith(catalogue.FILE_PREFIX) else _PLUS_OUTSIDE_BRACKETS.split(spec)
        steps = [_parse_step(text.strip(), spec) for text in texts]
        if len(steps) == 1 and steps[0][0] == "all":
            chosen += [_combine([(entry.name, steps[0][1])], spec) for entry in catalogue.PAPER]
        else:
            chosen.append(_combine(steps, spec))
    return list(dict.fromkeys(chosen))


def resolve_writers(names: Sequence[str]) -> list[Method]:
    """The same, for a command that writes sets."""
    methods = resolve(names)
    for method in methods:
        require(
            method.makes_a_set,
            f"{method.name} is an arm of `augcheck`, and writes no set. Give it to `augcheck --method`, or for one "
            f"run use run_finetune.py --augmented_data {method.name.removeprefix(catalogue.FILE_PREFIX)}.",
        )
    return methods


def _parse_step(text: str, spec: str) -> tuple[str, dict[str, str]]:
    """The name of one step, and the settings in its brackets."""
    match = _FILE.fullmatch(text) or _STEP.fullmatch(text)
    if not match:
        raise UserError(
            f"Cannot read the method {spec!r}. Write it like 'eda(rate=0.05,num_copies=4)' or "
            "'back_translation+word_deletion', in quotes."
        )
    settings: dict[str, str] = {}
    for setting in filter(str.strip, (match["settings"] or "").split(",")):
        key, equals, value = map(str.strip, setting.partition("="))
        require(equals, f"In {spec}, write {key!r} as name=value, such as rate=0.05 or balance=true.")
        require(key not in settings, f"In {spec}, {key} is given twice.")
        settings[key] = value
    name = match["name"]
    return name if ":" in name else name.lower().replace("-", "_"), settings


def _combine(parsed: Sequence[tuple[str, dict[str, str]]], spec: str) -> Method:
    steps: list[Step] = []
    shared: dict[str, str] = {}
    for name, settings in parsed:
        alone = Method((Step(name, _entry(name, spec)),)).with_settings(**settings)
        steps += alone.steps
        for key in settings.keys() & SHARED_SETTINGS:
            require(key not in shared, f"In {spec}, {key} holds for all the steps together. Give it once.")
            shared[key] = settings[key]
    for step in steps if len(steps) > 1 else ():
        require(step.entry.builder, f"In {spec}, {step.name} cannot be one step of several. Name it alone.")
    return Method(tuple(steps)).with_settings(**shared)


def _entry(name: str, spec: str) -> catalogue.Entry:
    require(name != "all", f"In {spec}, all cannot be one step of several. Name a method.")
    if name.startswith(catalogue.FILE_PREFIX):
        return catalogue.FILE
    if ":" in name:
        return catalogue.NLPAUG if name.startswith("nlpaug:") else catalogue.FUNCTION
    if name not in METHODS:
        raise unknown("method", name, ["all", *METHODS])
    return METHODS[name]


def precheck(method: Method, options: MethodOptions, corpus: Corpus | None = None) -> None:
    """Refuse what can be seen to be wrong before any method has run. With the corpus, labels are checked too."""
    for model in method.models(options):
        read_config(model)
    for step in method.steps:
        for name, value in step.arguments(options).items():
            if value and name in ("vectors", "ppdb_file", "label_descriptions"):
                require(Path(value).is_file(), f"There is no file {value}. Check --{name}.")
            if value and name == "label_descriptions" and corpus:
                read_descriptions(value, corpus.target.names)
        if step.entry in (catalogue.FUNCTION, catalogue.NLPAUG):
            step.build(options)


def overview() -> str:
    lines = []
    for entry in METHODS.values():
        language = " English only." if entry.english else ""
        use = "" if entry.builder else " An arm of `augcheck` only."
        lines += [f"{entry.name:22} {entry.description}", f"{'':22} Needs {entry.needs}.{language}{use}"]
    lines += ["", "A method takes settings, and + chains methods: 'eda(rate=0.05,num_copies=4)' 'eda+word_deletion'"]
    return "\n".join(lines)
