"""The table of methods. A new method is a function that returns an `Editor` or a `Writer`, and one entry here."""

__lazy_modules__ = ["augcheck.arms.methods.masked", "augcheck.arms.methods.vectors"]

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from augcheck.arms.llm import generate, paraphrase
from augcheck.arms.methods import external, phrases, rules, summaries, synonyms, syntax, translation
from augcheck.arms.methods.masked import bert_substitution, lm_substitution
from augcheck.arms.methods.vectors import substitution
from augcheck.arms.spans import Editor
from augcheck.arms.writers import Writer
from augcheck.io import resources

Arguments = Mapping[str, Any]  # what a builder is called with: the rate and the options that its entry names


def _always(arguments: Arguments, copies: int) -> bool:
    return True


def _never(arguments: Arguments, copies: int) -> bool:
    return False


def _after_the_first_copy(arguments: Arguments, copies: int) -> bool:
    """A model's first copy is its likeliest output, and the others are sampled."""
    return copies > 1


def _if_a_model_summarises(arguments: Arguments, copies: int) -> bool:
    return bool(arguments["summary_model"]) and copies > 1


def _named_models(arguments: Arguments) -> list[str]:
    if arguments.get("llm_url"):  # the server loads that model
        return []
    return [value for name, value in arguments.items() if value and name.endswith("_model")]


@dataclass(frozen=True)
class Entry:
    name: str
    builder: Callable[..., Editor | Writer] | None  # None for an arm whose rows each run gets anew: see sources.py
    description: str
    needs: str = "nothing"
    rate: float | None = None  # the default; None if the method has no rate
    options: tuple[str, ...] = ()  # the MethodOptions that it reads
    english: bool = True
    rows_per_second: float = 20_000  # roughly, on two cores: for time estimates and the size of resumable chunks
    version: int = 1  # raise it with any change to the code that changes the method's rows
    is_random: Callable[[Arguments, int], bool] = _always  # whether another seed gives other rows
    models: Callable[[Arguments], list[str]] = _named_models
    language_data: tuple[str, ...] = ()  # names for `resources.fetch`
    data_replaced_by: str | None = None  # the option with which the language data is not needed
    decodes: bool = False  # whether its models generate text, so that the recipe should say how
    shows_other_rows: bool = False  # whether a copy is made from more rows than its own source row


# The modules of these three import torch, which takes seconds, so their names are looked up when the method is built.
def _w2v_substitution(rate: float, vectors: str | None) -> Editor:
    return substitution(rate, vectors)


def _bert_substitution(rate: float, bert_model: str, augment_precision: str) -> Editor:
    return bert_substitution(rate, bert_model, augment_precision)


def _lm_substitution(rate: float, lm_model: str, augment_precision: str) -> Editor:
    return lm_substitution(rate, lm_model, augment_precision)


PAPER = [
    Entry(
        "char_substitution",
        rules.char_substitution,
        "Replaces 30% of the characters in 30% of the words.",
        rate=0.3,
        english=False,
    ),
    Entry(
        "w2v_substitution",
        _w2v_substitution,
        "Replaces 30% of the words by a word2vec neighbour.",
        needs="NLTK's word2vec_sample (English), or --vectors",
        rate=0.3,
        options=("vectors",),
        english=False,
        rows_per_second=2000,
        language_data=(resources.WORD2VEC,),
        data_replaced_by="vectors",
    ),
    Entry(
        "bert_substitution",
        _bert_substitution,
        "Masks 30% of the words in turn and samples BERT's other top candidates.",
        needs="--bert_model (English by default)",
        rate=0.3,
        options=("bert_model", "augment_precision"),
        english=False,
        rows_per_second=20,
    ),
    Entry(
        "synonym_substitution",
        synonyms.substitution,
        "Replaces up to 30% of the words by a WordNet synonym, inflected alike.",
        needs="WordNet, spaCy",
        rate=0.3,
        rows_per_second=1000,
        language_data=(resources.WORDNET, resources.SPACY_MODEL),
    ),
    Entry(
        "word_paraphrase",
        phrases.paraphrase,
        "Rewrites contractions, spelling variants and equivalent phrases.",
        needs="nothing, or --ppdb_file",
        rate=0.3,
        options=("ppdb_file",),
    ),
    Entry(
        "lm_substitution",
        _lm_substitution,
        "XLM-R refills 30% of the content words: same part of speech, new lemma.",
        needs="--lm_model, spaCy",
        rate=0.3,
        options=("lm_model", "augment_precision"),
        rows_per_second=40,
        language_data=(resources.SPACY_MODEL,),
    ),
    Entry(
        "subject_object_switch",
        syntax.switch,
        "Swaps the subject and object phrases.",
        needs="spaCy",
        rows_per_second=600,
        is_random=_never,
        language_data=(resources.SPACY_MODEL,),
    ),
    Entry(
        "word_deletion",
        rules.word_deletion,
        "Drops each word with probability 0.25, never all.",
        rate=0.25,
        english=False,
    ),
    Entry(
        "stammering_insertion",
        rules.stammering_insertion,
        "Puts um, uh or er in each gap with probability 0.2.",
        rate=0.2,
    ),
    Entry(
        "eda",
        synonyms.eda,
        "One of synonym replacement, insertion, swap and deletion, at rate 0.1.",
        needs="WordNet, spaCy",
        rate=0.1,
        rows_per_second=2000,
        language_data=(resources.WORDNET, resources.SPACY_MODEL),
    ),
    Entry(
        "back_translation",
        translation.back_translation,
        "Translates each sentence into German and back.",
        needs="--forward_model and --backward_model",
        options=("forward_model", "backward_model", "augment_precision"),
        rows_per_second=10,
        is_random=_after_the_first_copy,
        models=translation.models,
        decodes=True,
    ),
    Entry(
        "summarization",
        summaries.summarization,
        "Keeps subject, verb, object and negation.",
        needs="spaCy, or --summary_model",
        options=("summary_model", "augment_precision"),
        rows_per_second=600,
        is_random=_if_a_model_summarises,
        language_data=(resources.SPACY_MODEL,),
        data_replaced_by="summary_model",
        decodes=True,
    ),
]
NLPAUG = Entry(
    "nlpaug:ClassName",
    external.nlpaug,
    "Any character, word or sentence augmenter of nlpaug.",
    needs="--nlpaug_args, and what that augmenter needs",
    options=("nlpaug_args",),
    english=False,
    rows_per_second=100,
)
FUNCTION = Entry(
    "module:function",
    external.function,
    "Your own function(text), which may also take label and rng. It returns a text, a list of texts, or None.",
    needs="an importable module",
    english=False,
    rows_per_second=100,
)
_OTHERS = [
    Entry(
        "copy",
        rules.copy,
        "Repeats rows unchanged: the control for merely training longer.",
        english=False,
        is_random=_never,
    ),
    Entry("aeda", rules.aeda, "Inserts punctuation marks, up to one for every three words.", rate=1 / 3, english=False),
    Entry(
        "llm_paraphrase",
        paraphrase.paraphrase,
        "Has a chat model reword each sentence.",
        needs="--llm_model, here or at --llm_url",
        options=("llm_model", "llm_url", "llm_concurrency", "augment_precision"),
        rows_per_second=1,
        is_random=_after_the_first_copy,
        decodes=True,
    ),
    Entry(
        "llm_generate",
        generate.generate,
        "Has a chat model write a new example of each row's class.",
        needs="--llm_model, here or at --llm_url; --label_descriptions helps",
        options=("llm_model", "llm_url", "label_descriptions", "llm_concurrency", "augment_precision"),
        english=False,
        rows_per_second=1,
        decodes=True,
        shows_other_rows=True,
    ),
]
LABEL_NAMES, PSEUDO_LABEL, FILE_PREFIX = "label_names", "pseudo_label", "file:"
FILE = Entry("file:rows.csv", None, "Labelled rows of your own, from anywhere.", english=False)
_PER_RUN = [
    Entry(
        LABEL_NAMES,
        None,
        "Adds each class's name as a row.",
        "classes with names, or --label_descriptions",
        english=False,
    ),
    Entry(
        PSEUDO_LABEL, None, "Adds the unlabelled texts that a classifier is sure of.", "--unlabeled_file", english=False
    ),
]
METHODS = {entry.name: entry for entry in [*PAPER, *_OTHERS, NLPAUG, FUNCTION, *_PER_RUN, FILE]}
