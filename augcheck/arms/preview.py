"""Show what a method would do."""

import random

from rich.text import Text

from augcheck.arms import diff
from augcheck.arms.engine import Augmenter
from augcheck.data.corpus import Corpus
from augcheck.terminal.console import console, printable

_COLOURS = {"removed": "red", "added": "green"}


def preview(corpus: Corpus, augmenter: Augmenter, count: int) -> None:
    # Spread over the data: the first rows of a sorted file are all of one class.
    examples = sorted(random.Random(0).sample(corpus.train, min(count, len(corpus.train))))
    console.print(f"\n{augmenter.method.name}", style="bold")
    copies = augmenter(examples, corpus)
    for copy in copies:
        stretches = diff.marked(printable(copy.source.text), printable(copy.text))
        for sign, other in ("-", "added"), ("+", "removed"):
            shown = [(part, _COLOURS.get(kind, "")) for kind, part in stretches if kind != other]
            console.print(Text.assemble(f"{sign} ", *shown))
    if missing := len(examples) - len({copy.source.source_index for copy in copies}):
        console.print(f"{missing} of these {len(examples)} rows got no copy.")
