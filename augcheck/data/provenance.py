"""Files that augcheck wrote, read again: which of their rows are copies, and of what.

An export has the source's rows and then the copies, and names each row's method and source. An augmented set has
only copies, each with its source's text.
"""

from augcheck.io.tables import Table, key

METHOD_COLUMN = "augmented_by"  # empty in the source's own rows
SOURCE_COLUMN = "source_index"
ORIGINAL_COLUMN = "original_text"


def find(table: Table, name: str) -> str | None:
    """An export adds underscores to a name that the source uses itself, so the longest is ours."""
    return max((column for column in table.columns if key(column) == key(name)), key=len, default=None)


def own_columns(table: Table) -> set[str]:
    """The columns that augcheck added, if it wrote this table."""
    if not find(table, METHOD_COLUMN) and not is_set(table):
        return set()
    names = [SOURCE_COLUMN, ORIGINAL_COLUMN, "shown"] if is_set(table) else [SOURCE_COLUMN, METHOD_COLUMN]
    return {column for name in names if (column := find(table, name))}


def is_set(table: Table) -> bool:
    return bool(find(table, SOURCE_COLUMN) and find(table, ORIGINAL_COLUMN) and not find(table, METHOD_COLUMN))


def sources(table: Table) -> list[str]:
    """Each row's source index, or "". pandas writes 7.0 for 7 if some are missing."""
    column = find(table, SOURCE_COLUMN)
    return [cell.strip().removesuffix(".0") for cell in table.texts(column)] if column else [""] * len(table)


def copies(table: Table) -> list[int]:
    """The rows that stand for no original. In a set, the first copy of each source stands for it."""
    if is_set(table):
        keys = list(zip(sources(table), table.texts(find(table, ORIGINAL_COLUMN) or ""), strict=True))
        first: dict[tuple[str, str], int] = {}
        return [row for row, source in enumerate(keys) if first.setdefault(source, row) != row]
    columns = [table.texts(column) for column in table.columns if key(column) == key(METHOD_COLUMN)]
    return [row for row, methods in enumerate(zip(*columns, strict=True)) if "".join(methods).strip()]


def original_texts(table: Table, text_column: str) -> list[str | None]:
    """For each row, the text of its source, if the table tells it."""
    if is_set(table):
        return list(table.texts(find(table, ORIGINAL_COLUMN) or ""))
    if not own_columns(table):
        return [None] * len(table)
    indices, texts, made = sources(table), table.texts(text_column), set(copies(table))
    originals: dict[str, set[str]] = {}
    for row, index in enumerate(indices):
        if index and row not in made:
            originals.setdefault(index, set()).add(texts[row])
    # Where two exports were joined, one index has two texts.
    return [min(originals[index]) if len(originals.get(index, ())) == 1 else None for index in indices]
