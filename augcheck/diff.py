"""Word-level differences between two texts."""

import difflib
import re
from collections.abc import Iterator

_TOKEN = re.compile(r"(\w+(?:['’]\w+)*|\S|^(?=\s))(\s*)")


def pieces(old: str, new: str) -> Iterator[tuple[str, str]]:
    """Pairs of stretches that spell out `old` and `new`. Those of a pair are equal where nothing changed."""
    before, after = _TOKEN.findall(old), _TOKEN.findall(new)
    matcher = difflib.SequenceMatcher(None, [word for word, _ in before], [word for word, _ in after], autojunk=False)
    for _, i, j, k, m in matcher.get_opcodes():
        if j - i == m - k:
            for a, b in zip(before[i:j], after[k:m], strict=True):
                yield from zip(a, b, strict=True)
        else:
            yield "".join(map("".join, before[i:j])), "".join(map("".join, after[k:m]))


def marked(old: str, new: str) -> list[tuple[str, str]]:
    """Stretches of text to show, each with its kind: `same`, `removed` or `added`."""
    stretches: list[tuple[str, str]] = []
    for before, after in pieces(old, new):
        for kind, text in [("same", before)] if before == after else [("removed", before), ("added", after)]:
            if stretches and stretches[-1][0] == kind:
                stretches[-1] = kind, stretches[-1][1] + text
            elif text:
                stretches.append((kind, text))
    return stretches
