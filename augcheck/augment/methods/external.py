"""Methods from elsewhere: nlpaug's augmenters, and users' own functions."""

import importlib
import inspect
import json
import random
import sys
from collections.abc import Callable
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

import numpy as np
import regex

from augcheck import diff, resources, store
from augcheck.augment.spans import Edit, Editor, Row, deletions, each_row, find_words
from augcheck.errors import UserError, brief, require, unknown


def _seeded(name: str, call: Callable[[Row], Any], to_edits: Callable[[Row, str], list[Edit]]) -> Editor:
    """Outside code draws on the global generators, so each row seeds them."""

    def edit(row: Row) -> list[Edit]:
        seed = row.rng.getrandbits(32)
        random.seed(seed)
        np.random.seed(seed)
        if torch := sys.modules.get("torch"):
            torch.default_generator.manual_seed(seed)
            if torch.cuda.is_initialized():
                torch.cuda.manual_seed_all(seed)
        try:
            new = call(row)
        except Exception as error:
            raise UserError(f"{name} failed on the text {row.text[:60]!r} ({brief(error)}).") from error
        require(isinstance(new, str), f"{name} must return a string, but returned {type(new).__name__}.")
        return to_edits(row, new)

    return each_row(edit)


def _changes(row: Row, new: str) -> list[Edit]:
    """As small edits, so that one which touches protected text can be dropped and the others kept."""
    if not row.protected:
        return [Edit(0, len(row.text), new)]
    edits, start = [], 0
    for before, after in diff.pieces(row.text, new):
        edits += [Edit(start, start + len(before), after)] * (before != after)
        start += len(before)
    return edits


def _find(name: str) -> Callable[..., str]:
    module, _, attribute = name.rpartition(":")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        found = getattr(importlib.import_module(module), attribute)
    except Exception as error:
        raise UserError(f"Could not import {name} ({brief(error)}). Run from the folder of {module}.py.") from error
    require(callable(found), f"{name} is not a function.")
    return found


def code_of(name: str) -> str:
    """Changes when the function's file does, so that an edited method is not served from old results."""
    found = _find(name)
    file = getattr(sys.modules[name.rpartition(":")[0]], "__file__", None)
    return store.identify(file) if file else store.fingerprint(inspect.getsource(found))


def function(name: str) -> Editor:
    found = _find(name)
    takes_rng = inspect.isfunction(found) and "rng" in inspect.signature(found).parameters
    return _seeded(name, lambda row: found(row.text, rng=row.rng) if takes_rng else found(row.text), _changes)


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
    matcher = SequenceMatcher(None, [m[0] for m in old], [m[0] for m in out], autojunk=False)
    edits, dropped = [], []
    for kind, i, j, k, m in matcher.get_opcodes():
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
    from transformers import TokenizersBackend

    # nlpaug 1.1.11 calls a method that transformers 5 no longer has.
    if not hasattr(TokenizersBackend, "_convert_token_to_id"):
        TokenizersBackend._convert_token_to_id = TokenizersBackend.convert_tokens_to_ids
    modules = [importlib.import_module(f"nlpaug.augmenter.{level}") for level in ("char", "word", "sentence")]
    classes = {key: value for module in modules for key, value in vars(module).items() if key.endswith("Aug")}
    wanted = name.removeprefix("nlpaug:")
    if wanted not in classes:
        raise unknown("nlpaug augmenter", wanted, classes)
    if wanted in ("SynonymAug", "AntonymAug") and "ppdb" not in nlpaug_args:
        import nltk

        # nlpaug would download the tagger under a name that NLTK no longer reads.
        for package in "taggers/averaged_perceptron_tagger_eng", resources.WORDNET:
            nltk.data.path.append(str(resources.nltk_package(package).parent.parent))
    try:
        ours = {"tokenizer": _tokens, "reverse_tokenizer": " ".join}
        accepted = {key: value for key, value in ours.items() if key in inspect.signature(classes[wanted]).parameters}
        augmenter = classes[wanted](**accepted | json.loads(nlpaug_args))
    except Exception as error:
        raise UserError(f"Could not start {name} ({brief(error)}). Check --nlpaug_args.") from error
    # One row a call: given a list, some augmenters drop rows or let padding change the result.
    return _seeded(name, lambda row: next(iter(augmenter.augment(row.text)), row.text), _respaced)
