"""The table of methods. A new method is a function that returns an `Editor`, and one entry here."""

import importlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from augcheck import store
from augcheck.arms import CONTROL
from augcheck.augment.arguments import MethodOptions
from augcheck.augment.spans import Editor
from augcheck.errors import require, unknown


@dataclass(frozen=True)
class Method:
    name: str
    builder: str  # module.function under augcheck.augment.methods, called with the rate and the options below
    description: str
    needs: str = "nothing"
    rate: float | None = None  # the default; None if the method has no rate
    options: tuple[str, ...] = ()  # the MethodOptions that it reads
    english: bool = True
    rows_per_second: float = 20_000  # roughly, on two cores: for time estimates and the size of resumable chunks

    def arguments(self, options: MethodOptions) -> dict[str, Any]:
        rate = {} if self.rate is None else {"rate": float(self.rate if options.rate is None else options.rate)}
        return rate | {name: getattr(options, name) for name in self.options}

    def recipe(self, options: MethodOptions, seed: int) -> dict[str, Any]:
        """Every setting that can change this method's rows, and no other."""
        own = {
            name: store.identify(value) if value and name.endswith(("_model", "_file", "vectors")) else value
            for name, value in self.arguments(options).items()
        }
        if self.builder == "external.function":
            own["code"] = importlib.import_module("augcheck.augment.methods.external").code_of(self.name)
        return {"num_copies": options.num_copies, "seed": seed, "protect": sorted(set(options.protect)), **own}

    def build(self, options: MethodOptions) -> Editor:
        module, function = self.builder.split(".")
        builder = getattr(importlib.import_module(f"augcheck.augment.methods.{module}"), function)
        return builder(*[self.name] * (module == "external"), **self.arguments(options))


_MODEL = "augment_precision"
_PAPER = [
    Method(
        "char_substitution",
        "rules.char_substitution",
        "Replaces 30% of the characters in 30% of the words.",
        rate=0.3,
        english=False,
    ),
    Method(
        "w2v_substitution",
        "vectors.substitution",
        "Replaces 30% of the words by a word2vec neighbour.",
        "NLTK's word2vec_sample (English), or --vectors",
        0.3,
        ("vectors",),
        english=False,
        rows_per_second=2000,
    ),
    Method(
        "bert_substitution",
        "masked.bert_substitution",
        "Masks 30% of the words in turn and samples BERT's other top candidates.",
        "--bert_model (English by default)",
        0.3,
        ("bert_model", _MODEL),
        english=False,
        rows_per_second=20,
    ),
    Method(
        "synonym_substitution",
        "synonyms.substitution",
        "Replaces up to 30% of the words by a WordNet synonym, inflected alike.",
        "WordNet, spaCy",
        0.3,
        rows_per_second=1000,
    ),
    Method(
        "word_paraphrase",
        "phrases.paraphrase",
        "Rewrites contractions, spelling variants and equivalent phrases.",
        "nothing, or --ppdb_file",
        0.3,
        ("ppdb_file",),
    ),
    Method(
        "lm_substitution",
        "masked.lm_substitution",
        "XLM-R refills 30% of the content words: same part of speech, new lemma.",
        "--lm_model, spaCy",
        0.3,
        ("lm_model", _MODEL),
        rows_per_second=40,
    ),
    Method(
        "subject_object_switch", "syntax.switch", "Swaps the subject and object phrases.", "spaCy", rows_per_second=600
    ),
    Method(
        "word_deletion",
        "rules.word_deletion",
        "Drops each word with probability 0.25, never all.",
        rate=0.25,
        english=False,
    ),
    Method(
        "stammering_insertion",
        "rules.stammering_insertion",
        "Puts um, uh or er in each gap with probability 0.2.",
        rate=0.2,
    ),
    Method(
        "eda",
        "synonyms.eda",
        "One of synonym replacement, insertion, swap and deletion, at rate 0.1.",
        "WordNet, spaCy",
        0.1,
        rows_per_second=2000,
    ),
    Method(
        "back_translation",
        "translation.back_translation",
        "Translates each sentence into German and back.",
        "--forward_model and --backward_model",
        None,
        ("forward_model", "backward_model", _MODEL),
        rows_per_second=10,
    ),
    Method(
        "summarization",
        "summaries.summarization",
        "Keeps subject, verb, object and negation.",
        "spaCy, or --summary_model",
        None,
        ("summary_model", _MODEL),
        rows_per_second=600,
    ),
]
_MORE = [
    Method(CONTROL, "rules.copy", "Repeats rows unchanged: the control for merely training longer.", english=False),
    Method(
        "aeda", "rules.aeda", "Inserts punctuation marks, up to one for every three words.", rate=1 / 3, english=False
    ),
    Method(
        "llm_paraphrase",
        "chat.paraphrase",
        "Has a local chat model reword each sentence.",
        "--llm_model",
        None,
        ("llm_model", _MODEL),
        rows_per_second=1,
    ),
    Method(
        "nlpaug:ClassName",
        "external.nlpaug",
        "Any character, word or sentence augmenter of nlpaug.",
        "--nlpaug_args, and what that augmenter needs",
        None,
        ("nlpaug_args",),
        False,
        100,
    ),
    Method(
        "module:function",
        "external.function",
        "Your own function(text) or function(text, rng), which returns the new text.",
        "an importable module",
        english=False,
        rows_per_second=100,
    ),
]
METHODS = {method.name: method for method in _PAPER + _MORE}


def resolve(names: Sequence[str]) -> list[Method]:
    require(names, "Name a --method, or all. See --list_methods.")
    chosen: list[Method] = []
    for name in names:
        if ":" in name:
            chosen.append(
                replace(METHODS["nlpaug:ClassName" if name.startswith("nlpaug:") else "module:function"], name=name)
            )
        elif (plain := name.lower().replace("-", "_")) == "all":
            chosen += _PAPER
        elif plain in METHODS:
            chosen.append(METHODS[plain])
        else:
            raise unknown("method", name, ["all", *METHODS])
    return list(dict.fromkeys(chosen))


def precheck(method: Method, options: MethodOptions) -> None:
    """Refuse what can be seen to be wrong before any method has run."""
    from augcheck.nn.loading import read_config

    for name, value in method.arguments(options).items():
        if value and name.endswith("_model"):
            read_config(value)
        elif value and name in ("vectors", "ppdb_file"):
            require(store.identify(value) != value, f"There is no file {value}. Check --{name}.")
    if method.builder.startswith("external."):
        method.build(options)


def listing() -> str:
    return "\n".join(
        f"{method.name:22} {method.description}\n{'':22} Needs {method.needs}." + " English only." * method.english
        for method in METHODS.values()
    )
