"""What labelling tools export: Label Studio's tasks, Prodigy's answers and fastText's lines."""

import json
import re
from collections import defaultdict
from typing import Any

from augcheck.io import limits
from augcheck.io.tables import Rows, Table
from augcheck.io.text_files import TextFile

# The columns that Label Studio adds to its flat exports (CSV and JSON-MIN). Some repeat as labels do.
_LABEL_STUDIO_COLUMNS = {"id", "annotation_id", "annotator", "created_at", "updated_at", "lead_time", "agreement"}
_PRODIGY_ANSWERS = {"accept", "reject", "ignore"}
_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)(?:\s+,(?=\s))?\s*")


def is_label_studio(rows: list[dict[str, Any]]) -> bool:
    """Tell whether the rows are tasks. Tasks that were never exported have `data` and little else."""
    if not rows or not all(isinstance(row.get("data"), dict) for row in rows):
        return False
    return any("annotations" in row or "completions" in row for row in rows) or all(
        row.keys() <= {"id", "data", "meta", "predictions"} for row in rows
    )


def label_studio_rows(tasks: list[dict[str, Any]], table: Table) -> list[dict[str, Any]]:
    """Flatten each task into its data, a column for each question, and its other keys. Mark the tasks to leave out."""
    answers = [_answers(task) for task in tasks]
    table.label_columns = list(dict.fromkeys(question for answer in answers for question in answer))
    taken = {question.casefold() for question in table.label_columns}
    rows, cancelled, disputed = [], [], []
    for index, (task, answer) in enumerate(zip(tasks, answers, strict=True)):
        row = {f"data.{name}" if name.casefold() in taken else name: value for name, value in task["data"].items()}
        for question, choices in answer.items():
            if len(choices) == 1:
                row[question] = choices[0][0] if len(choices[0]) == 1 else choices[0]
        if answer and all(len(choices) > 1 for choices in answer.values()):
            disputed.append(index)
        if _annotations(task) and all(annotation.get("was_cancelled") for annotation in _annotations(task)):
            cancelled.append(index)
        for name, value in task.items():
            if name != "data":
                row[f"task.{name}" if name in row or name.casefold() in taken else name] = value
        rows.append(row)
    for question in table.label_columns:
        rows[0].setdefault(question, None)
    table.not_labelled = [Rows(cancelled, "cancelled in Label Studio"), Rows(disputed, "whose annotators disagree")]
    return rows


def _objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _annotations(task: dict[str, Any]) -> list[dict[str, Any]]:
    return _objects(task.get("annotations") or task.get("completions"))


def _answers(task: dict[str, Any]) -> dict[str, list[list[str]]]:
    """Return the different answers to each of a task's questions. An annotation marked as ground truth decides."""
    done = [annotation for annotation in _annotations(task) if not annotation.get("was_cancelled")]
    answers: dict[str, list[list[str]]] = defaultdict(list)
    for annotation in [annotation for annotation in done if annotation.get("ground_truth")] or done:
        for result in _objects(annotation.get("result")):
            question = str(result.get("from_name") or "label").strip().encode(errors="replace").decode()
            if (choices := _choices(result.get("value"))) and choices not in answers[question]:
                answers[question].append(choices)
    return answers


def _choices(value: Any) -> list[str]:
    if not isinstance(value, dict) or "start" in value:  # a span's label is not the text's
        return []
    if "rating" in value:
        return [str(value["rating"])]
    choices = value.get("choices") or value.get("taxonomy") or []
    if not isinstance(choices, list):
        choices = [choices]
    return sorted(" > ".join(map(str, choice)) if isinstance(choice, list) else str(choice) for choice in choices)


def bookkeeping_columns(table: Table) -> set[str]:
    """Return the columns that a labelling tool added for itself, which hold neither texts nor labels."""
    if "annotation_id" in table.columns:
        return _LABEL_STUDIO_COLUMNS
    if _has_prodigy_answers(table):
        return {name for name in table.columns if name.startswith("_")}
    return set()


def _has_prodigy_answers(table: Table) -> bool:
    answers = set(table.columns.get("answer", ())) - {""}
    return bool(answers) and answers <= _PRODIGY_ANSWERS


def label_columns(table: Table) -> list[str]:
    """Return the columns in which the tool that wrote the table puts its labels."""
    if _has_prodigy_answers(table) and "accept" in table.columns:  # the options that were ticked
        return ["accept"]
    return table.label_columns


def not_labelled(table: Table, label_column: str) -> list[Rows]:
    """Return the rows to which the labelling tool gave no label, with the reason."""
    if not _has_prodigy_answers(table):
        return table.not_labelled
    answers = table.columns["answer"]
    if label_column == "answer":  # a yes-or-no task
        return [Rows([row for row, answer in enumerate(answers) if answer == "ignore"], "whose 'answer' is 'ignore'")]
    return [Rows([row for row, answer in enumerate(answers) if answer != "accept"], "whose 'answer' is not 'accept'")]


def is_fasttext(sample: str, suffix: str) -> bool:
    """Tell whether most lines have a `__label__` word at an end, set off by a space and not by a table's delimiter."""
    lines = [line.strip() for line in sample.splitlines() if line.strip()]
    gap = " " if suffix in (".csv", ".tsv") else r"\s"
    at_an_end = re.compile(rf"^__label__[^\s,;|]+{gap}|(?<![,;|]){gap}__label__\S+$")
    return sum(1 for line in lines if at_an_end.search(line)) > len(lines) / 2


def read_fasttext(file: TextFile) -> Table:
    file.refuse_nul()
    limits.check_lines(file.chunks(), file.name)
    numbers, texts, labels = [], [], []
    for number, line in file.lines():
        found = list(dict.fromkeys(_FASTTEXT_LABEL.findall(line)))
        numbers.append(number)
        texts.append(_FASTTEXT_LABEL.sub("", line).strip())
        labels.append(json.dumps(found, ensure_ascii=False) if len(found) > 1 else "".join(found))
    return Table(file.name, {"text": texts, "label": labels}, numbers, label_columns=["label"])
