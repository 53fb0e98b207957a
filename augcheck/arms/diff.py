"""Word-level differences between two texts."""

import difflib
import re
from collections.abc import Iterator, Sequence

_TOKEN = re.compile(r"(\w+(?:['’]\w+)*|\S|^(?=\s))(\s*)")
_WINDOW = 200  # tokens


def opcodes(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[str, int, int, int, int]]:
    """difflib's opcodes, found window by window, since its time grows with the square of the length or worse."""
    old_start = new_start = 0
    while old_start < len(old) or new_start < len(new):
        before, after = old[old_start : old_start + _WINDOW], new[new_start : new_start + _WINDOW]
        found = difflib.SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
        more_follows = old_start + _WINDOW < len(old) or new_start + _WINDOW < len(new)
        kind, old_tail, _, new_tail, _ = found[-1]
        if more_follows and kind != "equal" and old_tail + new_tail >= _WINDOW // 4:
            found.pop()  # what is unmatched at the window's end may match in the next one
        for kind, i, j, k, m in found:
            yield kind, old_start + i, old_start + j, new_start + k, new_start + m
        old_start += found[-1][2]
        new_start += found[-1][4]


def pieces(old: str, new: str) -> Iterator[tuple[str, str]]:
    """Pairs of stretches that spell out `old` and `new`. Those of a pair are equal where nothing changed."""
    before, after = _TOKEN.findall(old), _TOKEN.findall(new)
    for _, i, j, k, m in opcodes([word for word, _ in before], [word for word, _ in after]):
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
