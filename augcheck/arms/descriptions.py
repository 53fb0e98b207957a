"""Read --label_descriptions: a few words on what each class means."""

import json
from collections.abc import Sequence
from pathlib import Path

import yaml

from augcheck.data import files
from augcheck.errors import UserError, brief, require, unknown
from augcheck.io.text_files import read_text


def read_descriptions(file: str, labels: Sequence[str]) -> dict[str, str]:
    """The description of each class that has one, by the class's name.

    The file is a JSON or YAML mapping, a CSV or TSV file of two columns, or lines of `label: description`.
    """
    require(Path(file).is_file(), f"There is no file {file}. Check --label_descriptions.")
    try:
        pairs = _pairs(file, labels)
    except (ValueError, yaml.YAMLError) as error:
        raise UserError(f"Could not read {file} ({brief(error)}). Check --label_descriptions.") from error
    require(
        pairs and all(len(pair) == 2 and isinstance(pair[1], str) for pair in pairs),
        f"{file} must give a label and its description in each entry, such as: refund: asks for money back",
    )
    descriptions = {label.strip(): " ".join(description.split()) for label, description in pairs}
    for label in descriptions:
        if label not in labels:
            raise unknown(f"class in {file}:", label, labels)
    return {label: description for label, description in descriptions.items() if description}


def _pairs(file: str, labels: Sequence[str]) -> Sequence[Sequence[str]]:
    suffix = Path(file).suffix.lower()
    if suffix in (".csv", ".tsv"):
        table = files.read_file(file, "utf-8", [], header=False)
        rows = list(zip(*table.columns.values(), strict=True))
        has_header = rows[0][0].strip() not in labels and len(rows[0][-1].split()) == 1
        return rows[1:] if has_header else rows
    text = read_text(file)
    if suffix in (".json", ".yaml", ".yml"):
        # The base loader keeps labels such as `no` and `007` as they are typed.
        mapping = json.loads(text) if suffix == ".json" else yaml.load(text, yaml.BaseLoader)
        return list(mapping.items()) if isinstance(mapping, dict) else []
    return [line.split(": ", 1) for line in text.splitlines() if line.strip()]
