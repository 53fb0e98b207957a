"""Methods from elsewhere: nlpaug's augmenters, and users' own functions."""

__lazy_modules__ = ["nltk", "transformers"]

import importlib
import inspect
import json
import random
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import nltk
import numpy as np
import regex
from transformers import TokenizersBackend

from augcheck.arms import diff
from augcheck.arms.methods import user_code
from augcheck.arms.spans import Edit, Editor, Row, deletions, find_words
from augcheck.arms.writers import NewText, Writer
from augcheck.data.corpus import Corpus, Example
from augcheck.errors import UserError, brief, require, unknown
from augcheck.io import resources


@contextmanager
def _global_generators() -> Iterator[Callable[[Row], None]]:
    """Yield a function that seeds the generators which outside code draws on. Their states are put back afterwards."""
    with ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        restore.callback(np.random.set_state, np.random.get_state())
        saved = set()

        def seed_for(row: Row) -> None:
            seed = row.rng.getrandbits(32)
            random.seed(seed)
            np.random.seed(seed)
            if torch := sys.modules.get("torch"):  # the outside code may import it at any row
                on_gpus = torch.cuda.default_generators if torch.cuda.is_initialized() else ()
                for generator in torch.default_generator, *on_gpus:
                    if generator.device not in saved:
                        saved.add(generator.device)
                        restore.callback(generator.set_state, generator.get_state())
                    generator.manual_seed(seed)

        yield seed_for


@contextmanager
def _blaming(name: str, row: Row) -> Iterator[None]:
    try:
        yield
    except SystemExit as stop:
        raise UserError(f"{name} called sys.exit({stop.code!r}) on the text {row.text[:60]!r}.") from stop
    except Exception as error:
        raise UserError(f"{name} failed on the text {row.text[:60]!r} ({brief(error)}).") from error


def _changes(row: Row, new: str) -> list[Edit]:
    """The change as small edits, so that one which touches protected text can be dropped and the others kept."""
    whole = Edit(0, len(row.text), new)
    if row.spares_protected(whole):
        return [whole]
    edits, start = [], 0
    for before, after in diff.pieces(row.text, new):
        if before != after:
            edits.append(Edit(start, start + len(before), after))
        start += len(before)
    return edits


def function(name: str) -> Writer:
    """A user's function of the text. It also gets `label` and `rng` if it has parameters of those names."""
    found = user_code.find(name)
    try:
        parameters = set(list(inspect.signature(found).parameters)[1:])
    except ValueError:  # some built-in functions have no signature
        parameters = set()

    def write(rows: Sequence[Row], sources: Sequence[Example], corpus: Corpus) -> list[list[NewText]]:
        written = []
        with _global_generators() as seed_for:
            for row, source in zip(rows, sources, strict=True):
                names = [corpus.target.names[number] for number in corpus.target.classes(source.label)]
                offered = {"label": names if corpus.target.is_multi_label else names[0], "rng": row.rng}
                seed_for(row)
                with _blaming(name, row):
                    result = found(row.text, **{key: value for key, value in offered.items() if key in parameters})
                    if isinstance(result, Iterator):  # a generator runs only now
                        result = list(result)
                written.append([NewText(row.apply(_changes(row, text))) for text in _as_texts(name, result)])
        return written

    return Writer(write)


def _as_texts(name: str, result: Any) -> list[str]:
    if result is None:
        return []
    if isinstance(result, str):
        return [result]
    expected = f"{name} must return a string, a list of strings or None"
    require(isinstance(result, list | tuple), f"{expected}, but returned {type(result).__name__}.")
    for text in result:
        require(isinstance(text, str), f"{expected}, but its list holds {type(text).__name__}.")
    return [text for text in result if text.strip()]


def _tokens(text: str) -> list[str]:
    """Our words, and each other character alone."""
    tokens, done = [], 0
    for word in find_words(text):
        tokens += [*"".join(text[done : word.start].split()), word.text]
        done = word.end
    return [*tokens, *"".join(text[done:].split())]


def _respaced(row: Row, new: str) -> list[Edit]:
    """nlpaug joins its tokens its own way. Take its changes to words, and keep the source's spacing."""
    token = regex.compile(r"\w+|\S")
    old, out = list(token.finditer(row.text)), list(token.finditer(new))
    edits, dropped = [], []
    for kind, i, j, k, m in diff.opcodes([match[0] for match in old], [match[0] for match in out]):
        text = new[out[k].start() : out[m - 1].end()] if m > k else ""
        if kind == "insert":
            place = old[i].start() if i < len(old) else len(row.text)
            edits.append(Edit(place, place, f"{text} " if i < len(old) else f" {text}"))
        elif kind == "replace" and j - i == m - k:  # word for word, so what stands between them stays
            edits += [Edit(a.start(), a.end(), b[0]) for a, b in zip(old[i:j], out[k:m], strict=True)]
        elif kind == "replace":
            edits.append(Edit(old[i].start(), old[j - 1].end(), text))
        elif kind == "delete":
            dropped += [Edit(match.start(), match.end(), "") for match in old[i:j]]
    return edits + deletions(row.text, dropped)


def nlpaug(name: str, nlpaug_args: str) -> Editor:
    # nlpaug 1.1.11 calls a method that transformers 5 no longer has.
    if not hasattr(TokenizersBackend, "_convert_token_to_id"):
        TokenizersBackend._convert_token_to_id = TokenizersBackend.convert_tokens_to_ids
    modules = [importlib.import_module(f"nlpaug.augmenter.{level}") for level in ("char", "word", "sentence")]
    classes = {key: value for module in modules for key, value in vars(module).items() if key.endswith("Aug")}
    wanted = name.removeprefix("nlpaug:")
    if wanted not in classes:
        raise unknown("nlpaug augmenter", wanted, classes)
    if wanted in ("SynonymAug", "AntonymAug") and "ppdb" not in nlpaug_args:
        # nlpaug would download the tagger under a name that NLTK no longer reads.
        for package in "taggers/averaged_perceptron_tagger_eng", resources.WORDNET:
            root = str(resources.nltk_package(package).parent.parent)
            if root not in nltk.data.path:
                nltk.data.path.append(root)
    try:
        ours = {"tokenizer": _tokens, "reverse_tokenizer": " ".join}
        accepted = {key: value for key, value in ours.items() if key in inspect.signature(classes[wanted]).parameters}
        augmenter = classes[wanted](**accepted | json.loads(nlpaug_args))
    except Exception as error:
        raise UserError(f"Could not start {name} ({brief(error)}). Check --nlpaug_args.") from error

    def edit(rows: Sequence[Row]) -> list[list[Edit]]:
        edits = []
        with _global_generators() as seed_for:
            for row in rows:  # one at a time: given a list, some augmenters drop rows or let padding change the result
                seed_for(row)
                with _blaming(name, row):
                    new = next(iter(augmenter.augment(row.text)), row.text)
                edits.append(_respaced(row, new))
        return edits

    return edit
