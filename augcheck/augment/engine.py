"""Apply a method to texts: one result per text and copy."""

from collections.abc import Iterable, Sequence

from augcheck.augment.arguments import MethodOptions
from augcheck.augment.registry import Method
from augcheck.augment.spans import Editor, Row
from augcheck.data.corpus import Example


class Augmenter:
    """Loads the method's resources at first use."""

    def __init__(self, method: Method, options: MethodOptions, seed: int) -> None:
        options.check()
        self.method, self.options, self.seed = method, options, seed
        self._editor: Editor | None = None

    def load(self) -> Editor:
        self._editor = self._editor or self.method.build(self.options)
        return self._editor

    def __call__(self, examples: Sequence[Example]) -> list[str]:
        rows = [
            Row(example.text, f"{self.seed}/{self.method.name}/{example.source_index}", copy, self.options.protect)
            for example in examples
            for copy in range(self.options.num_copies)
        ]
        return [row.apply(edits) for row, edits in zip(rows, self.load()(rows), strict=True)]

    def chunks(self, examples: Sequence[Example]) -> Iterable[Sequence[Example]]:
        """Pieces of a few hundred kilobytes at most, so that memory stays flat and a kill loses little."""
        limit = 40_000 if self.method.rows_per_second <= 100 else 200_000
        start = size = 0
        for end, example in enumerate(examples, 1):
            size += (len(example.text) + 20) * self.options.num_copies
            if size >= limit or end == len(examples):
                yield examples[start:end]
                start, size = end, 0
