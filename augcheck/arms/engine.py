"""Apply a method to source rows."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from augcheck.arms.arguments import MethodOptions
from augcheck.arms.method import Method
from augcheck.arms.spans import Row
from augcheck.arms.writers import Writer
from augcheck.data.corpus import Corpus, Example


class Copy(NamedTuple):
    """One augmented row."""

    source: Example
    text: str
    number: int  # which of the method's applications to this source row made it, from 0
    shown: tuple[int, ...] = ()  # the other source rows that a prompt showed
    branch: str = ""  # tells apart the texts that earlier steps made of one copy, for the next step's random choices


class Augmenter:
    """A method with its options and seed. It loads the method's resources at first use."""

    def __init__(self, method: Method, options: MethodOptions, seed: int) -> None:
        options.check()
        self.method, self.options, self.seed = method, options, seed
        self._writers: list[Writer] = []

    def load(self) -> list[Writer]:
        if not self._writers:
            self._writers = [step.build(self.options) for step in self.method.steps]
        return self._writers

    def __call__(self, examples: Sequence[Example], corpus: Corpus) -> list[Copy]:
        """The copies of `examples`, in their order. Some methods give a row no copy, or more than were asked for."""
        copies = self.starts(examples)
        for step, writer in zip(self.method.steps, self.load(), strict=True):
            written = writer.write(self.rows(copies, step.name), [copy.source for copy in copies], corpus)
            copies = [
                Copy(copy.source, new.text, copy.number, copy.shown + new.shown, f"{copy.branch}/{position}")
                for copy, texts in zip(copies, written, strict=True)
                for position, new in enumerate(texts)
            ]
        return copies

    def starts(self, examples: Sequence[Example]) -> list[Copy]:
        """The copies before any step has changed them."""
        numbers = range(self.method.copies(self.options))
        return [Copy(example, example.text, number) for example in examples for number in numbers]

    def rows(self, copies: Sequence[Copy], step: str) -> list[Row]:
        # The key leaves the settings out, so that eda and eda(filter=true) make the same random choices.
        prefix, protect = f"{self.seed}/{step}", self.options.protect
        return [
            Row(copy.text, f"{prefix}/{copy.source.source_index}{copy.branch}", copy.number, protect) for copy in copies
        ]

    def chunks(self, examples: Sequence[Example]) -> Iterable[Sequence[Example]]:
        """Pieces of a few hundred kilobytes at most, so that memory stays flat and a kill loses little."""
        limit = 40_000 if self.method.rows_per_second <= 100 else 200_000
        copies = self.method.copies(self.options)
        start = size = 0
        for end, example in enumerate(examples, 1):
            size += (len(example.text) + 20) * copies
            if size >= limit or end == len(examples):
                yield examples[start:end]
                start, size = end, 0
