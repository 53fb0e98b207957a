"""Paraphrase from a table of equivalent phrases."""

import gzip
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from augcheck.arms.spans import Edit, Editor, Row, find_words
from augcheck.arms.style import Style, is_name, match_case, with_articles
from augcheck.errors import require

Key = tuple[str, ...]
_LONGEST = 6
_PRONOUNS = frozenset("i you he she it we they there that".split())


def _plain(word: str) -> str:
    return word.lower().replace(" ", "").replace("’", "'")


def _built_in() -> Iterable[tuple[str, str]]:
    for line in Path(__file__).with_name("phrases.txt").read_text("utf-8").splitlines():
        for entry in line.split(";") if line and not line.startswith("#") else ():
            sources, one_way, targets = entry.partition(">")
            for source in sources.split("="):
                yield from ((source.strip(), target.strip()) for target in (targets if one_way else sources).split("="))


def _ppdb(path: Path) -> Iterable[tuple[str, str]]:
    """Only pairs that PPDB 2.0 calls equivalent: its others include opposites."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8", errors="replace") as file:
        for line in file:
            fields = line.strip().split(" ||| ")
            if len(fields) >= 5 and fields[5:] in ([], ["Equivalence"]) and "[" not in fields[1] + fields[2]:
                yield fields[1], Style(lower=False, tokenised=True).to_prose(fields[2])


def paraphrase(rate: float, ppdb_file: str | None) -> Editor:
    table: dict[Key, list[str]] = defaultdict(list)
    for source, target in _ppdb(Path(ppdb_file)) if ppdb_file else _built_in():
        key = tuple(_plain(word.text) for word in find_words(source))
        whole = "".join(key) == _plain(source)
        if whole and _plain(source) != _plain(target) and target not in table[key]:
            table[key].append(target)
    table = {key: targets for key, targets in table.items() if targets}
    require(table, f"{ppdb_file} has no equivalent phrases in PPDB's format. Check --ppdb_file.")
    openers = {key[0] for key in table if key}

    def matches(row: Row) -> dict[Edit, list[str]]:
        """The longest phrase at each place, from left to right."""
        words, found, done = row.words, {}, 0
        keys = [_plain(word.text) for word in words]
        for i in (i for i, key in enumerate(keys) if key in openers):
            for j in range(min(i + _LONGEST, len(words)), i, -1) if i >= done else ():
                text = row.text[words[i].start : words[j - 1].end]
                if (key := tuple(keys[i:j])) not in table or _plain(text) != "".join(key):
                    continue
                if any(
                    is_name(row.text, word) and not _plain(word.text).startswith(("i'",)) and word.text != "I"
                    for word in words[i:j]
                ):
                    continue
                goes_on = j < len(words) and not row.text[words[j - 1].end : words[j].start].strip(" ")
                # Not "what it's ." for "what it is .", nor "do not you" for "don't you".
                options = [t for t in table[key] if goes_on or "'" not in t or "n't" in t]
                if options and not (key[-1].endswith("n't") and goes_on and keys[j] in _PRONOUNS):
                    found[Edit(words[i].start, words[j - 1].end, text)], done = options, j
                    break
        return found

    def edit(rows: Iterable[Row]) -> list[list[Edit]]:
        edits = []
        for row in rows:
            found, style = matches(row), Style.of(row.text)
            drawn = [
                old._replace(text=style.restore(match_case(row.rng.choice(found[old]), old.text), old.text))
                for old in row.shuffled(found)[: row.quota(rate, len(row.words))]
            ]
            edits.append(with_articles(row.text, drawn))
        return edits

    return edit
