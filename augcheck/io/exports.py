"""The file formats of two classifiers: fastText's lines and Rasa's YAML."""

__lazy_modules__ = ["yaml"]

import re
from typing import Any

import yaml

from augcheck.errors import UserError, brief
from augcheck.io import delimited, limits
from augcheck.io.tables import Table

_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)(?:\s+,(?=\s))?\s*")
# [Paris](city), [Paris]{"entity": "city"}, or a list of such objects
_RASA_ENTITY = re.compile(r"\[([^\[\]]+)\](?:\([^()]*\)|\{[^{}]*\}|\[\s*\{.*?\}\s*\])")


def is_fasttext(text: str, suffix: str) -> bool:
    """Tell whether most lines have a `__label__` word at an end, set off by a space and not by a table's delimiter."""
    lines = [cells[0].strip() for _, cells in delimited.lines(text[:200_000]) if any(cells)]
    gap = " " if suffix in (".csv", ".tsv") else r"\s"
    at_an_end = re.compile(rf"^__label__[^\s,;|]+{gap}|(?<![,;|]){gap}__label__\S+$")
    return sum(1 for line in lines if at_an_end.search(line)) > len(lines) / 2


def read_fasttext(name: str, text: str) -> Table:
    """doccano writes these lines as CSV with one column, so some are quoted."""
    limits.check_size(text.count("\n"), 0, name)
    rows = {line: cells[0] for line, cells in delimited.lines(text) if "".join(cells).strip()}
    texts = [_FASTTEXT_LABEL.sub("", row).strip() for row in rows.values()]
    found = [list(dict.fromkeys(_FASTTEXT_LABEL.findall(row))) for row in rows.values()]
    labels: list[Any] = found if any(len(own) > 1 for own in found) else ["".join(own) for own in found]
    return Table(name, {"text": texts, "label": labels}, list(rows))


def read_rasa(name: str, text: str) -> Table:
    """Read each intent's examples. Synonyms, regular expressions and lookup tables are no examples."""
    rows = []
    try:
        for entry in yaml.load(text, yaml.BaseLoader)["nlu"]:  # the base loader keeps `no` and `007` as typed
            examples = entry.get("examples", "") if "intent" in entry else []
            if isinstance(examples, str):
                examples = [{"text": line.strip().removeprefix("-")} for line in examples.split("\n") if line.strip()]
            for example in examples:
                marked = example if isinstance(example, str) else example["text"]
                rows.append((_RASA_ENTITY.sub(r"\1", marked).strip(), entry["intent"]))
    except (yaml.YAMLError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise UserError(
            f"{name} is not Rasa's training data, the one kind of YAML that is read ({brief(error)}). "
            "It needs a list `nlu` of intents with their examples."
        ) from None
    columns = {"text": [text for text, _ in rows], "intent": [intent for _, intent in rows]}
    return Table(name, columns, range(1, len(rows) + 1), "example")
