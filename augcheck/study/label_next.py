"""The unlabelled rows that are most worth labelling: those nearest to getting another label."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from augcheck.data import outside
from augcheck.data.corpus import Example
from augcheck.data.near_copies import find_groups
from augcheck.io.writing import write_table
from augcheck.learners.classifier import Classifier
from augcheck.learners.learner import texts_of
from augcheck.study.task import StudyTask


def most_useful(classifier: Classifier, rows: Sequence[Example]) -> list[Example]:
    """Smallest margin first. Of several near-copies only the first stays."""
    scores, _ = classifier.scores_and_trust(texts_of(rows))
    margins, groups = classifier.target.margins(scores), find_groups(rows)
    first_of_group: dict[int, Example] = {}
    for place in np.argsort(margins, kind="stable"):
        first_of_group.setdefault(groups[place], rows[place])
    return list(first_of_group.values())


def write(classifier: Classifier, task: StudyTask, file: Path) -> int:
    """Write them with all the columns of their file, and return their number."""
    data, columns = task.settings.data, task.corpus.columns
    table = outside.read_table(task.settings.study.unlabeled_file or "", task.corpus, data)
    place_of = {(row.first, row.text): row.source_index for row in reversed(outside.texts_of(table, data, columns))}
    places = [place_of[row.first, row.text] for row in most_useful(classifier, task.unlabelled)]
    write_table({name: [cells[place] for place in places] for name, cells in table.columns.items()}, file)
    return len(places)
