"""What the exports of Label Studio, Argilla and Prodigy say about each row's label."""

from collections import defaultdict
from typing import Any

from augcheck.data import labels, provenance
from augcheck.io.cells import cell_text
from augcheck.io.tables import Table

_LABEL_STUDIO_COLUMNS = {"id", "annotation_id", "annotator", "created_at", "updated_at", "lead_time", "agreement"}
_DISPUTED = "whose annotators disagree"

type Answers = list[list[list[Any]]]  # for each row, the labels that each annotator gave it


def questions(table: Table) -> dict[str, Answers]:
    """The questions that annotators answered, if the table holds their answers one by one."""
    found: dict[str, Answers] = defaultdict(lambda: [[] for _ in range(len(table))])
    submitted = [0] * len(table)
    for row, annotations in enumerate(_label_studio_annotations(table)):
        done = [annotation for annotation in annotations if not annotation.get("was_cancelled")]
        for annotation in [annotation for annotation in done if annotation.get("ground_truth")] or done:
            submitted[row] += 1
            for result in _objects(annotation.get("result")):
                own = labels.in_cell(result.get("value"))
                if own and not isinstance(own[0], dict):  # a span's label is not the text's
                    found[str(result.get("from_name") or "label").strip()][row].append(own)
    for answers in found.values():
        for own, count in zip(answers, submitted, strict=True):
            own.extend([] for _ in range(count - len(own)))  # an annotator who ticks nothing leaves no result
    for column in table.columns:
        if column.endswith(".responses"):  # Argilla
            for row, cell in enumerate(table.columns[column]):
                states = _items(table.columns[f"{column}.status"][row]) if f"{column}.status" in table.columns else []
                withdrawn = {index for index, state in enumerate(states) if state in ("discarded", "draft")}
                given = [value for index, value in enumerate(_items(cell)) if index not in withdrawn]
                found[column.removesuffix(".responses")][row] = [labels.in_cell(own) for own in given if cell_text(own)]
    return {question: _counted(answers) for question, answers in found.items()}


def _counted(answers: Answers) -> Answers:
    """Among tags, an answer without any says that none applies. Among single labels it yields to any other."""
    given = [list(filter(None, own)) for own in answers]
    if any(len(own[0]) > 1 and not _disagree(own) for own in given if own):
        return answers
    return [own or blank for own, blank in zip(given, answers, strict=True)]


def agreed(answers: Answers) -> list[Any]:
    """Each row's label cell, which is empty unless its annotators agree."""
    cells = [own[0] if own and not _disagree(own) else None for own in answers]
    if any(len(cell) > 1 for cell in cells if cell):
        return cells
    return [cell[0] if cell else None for cell in cells]


def answered(table: Table, label_column: str) -> set[int] | None:
    """The rows that an annotator has dealt with, if the table tells."""
    if "annotation_id" in table.columns:
        return {row for row, cell in enumerate(table.columns["annotation_id"]) if cell_text(cell).strip()}
    answers = questions(table).get(label_column)
    return None if answers is None else {row for row, own in enumerate(answers) if own}


def joins_labels_with(table: Table, separator: str) -> bool:
    """doccano's CSV joins a row's labels with #."""
    return separator == "#" and "Comments" in table.columns


def label_columns(table: Table) -> list[str]:
    """Return the columns in which the tool that wrote the table puts its labels."""
    return ["accept"] if _has_prodigy_answers(table) and "accept" in table.columns else list(questions(table))


def bookkeeping_columns(table: Table) -> set[str]:
    """Return the columns that a labelling tool added for itself, which hold neither texts nor labels."""
    if "annotation_id" in table.columns:
        return _LABEL_STUDIO_COLUMNS
    if "_server_id" in table.columns:  # Argilla
        return {"id", "_server_id", "status", *(name for name in table.columns if "." in name)}
    return {name for name in table.columns if name.startswith("_")} if _has_prodigy_answers(table) else set()


def left_out(table: Table, label_column: str) -> dict[str, list[int]]:
    """Return the rows to which the labelling tool gave no label of their own, by the reason."""
    if _has_prodigy_answers(table):
        answers = list(enumerate(table.columns["answer"]))
        if label_column == "answer":  # a yes-or-no task
            return {"whose 'answer' is 'ignore'": [row for row, answer in answers if answer == "ignore"]}
        return {"whose 'answer' is not 'accept'": [row for row, answer in answers if answer != "accept"]}
    if {"annotation_id", "id"} <= table.columns.keys():
        return _repeated_tasks(table, label_column)
    tasks = enumerate(_label_studio_annotations(table))
    cells, given = table.columns[label_column], enumerate(questions(table).get(label_column, []))
    return {
        "cancelled in Label Studio": [row for row, own in tasks if own and all(a.get("was_cancelled") for a in own)],
        _DISPUTED: [row for row, own in given if _disagree(own) and not cell_text(cells[row])],
    }


def _repeated_tasks(table: Table, label_column: str) -> dict[str, list[int]]:
    """Label Studio's flat exports have a row for each annotation. A task counts once, if its annotators agree."""
    answers = [labels.in_cell(cell) for cell in table.columns[label_column]]
    says_none = answered(table, label_column) if any(len(own) > 1 for own in answers) else None
    rows_of, copies = defaultdict(list), set(provenance.copies(table))
    for row, task in enumerate(table.texts("id")):
        if task and row not in copies and (answers[row] or row in (says_none or ())):
            rows_of[task].append(row)
    disputed, repeats = [], []
    for rows in rows_of.values():
        if _disagree([answers[row] for row in rows]):
            disputed += rows
        else:
            repeats += rows[1:]
    return {_DISPUTED: sorted(disputed), "in which another annotator agrees": sorted(repeats)}


def _disagree(answers: list[list[Any]]) -> bool:
    return len({frozenset(map(cell_text, answer)) for answer in answers}) > 1


def _label_studio_annotations(table: Table) -> list[list[dict[str, Any]]]:
    return list(map(_objects, table.columns.get("annotations") or table.columns.get("completions", [])))


def _items(cell: Any) -> list[Any]:
    value = labels.parsed(cell)
    return value if isinstance(value, list) else [value]


def _objects(cell: Any) -> list[dict[str, Any]]:
    return [item for item in _items(cell) if isinstance(item, dict)]


def _has_prodigy_answers(table: Table) -> bool:
    answers = set(map(cell_text, table.columns.get("answer", ()))) - {""}
    return bool(answers) and answers <= {"accept", "reject", "ignore"}
