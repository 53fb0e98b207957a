"""Opening a text file, with one message for each way in which its bytes are not text."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from augcheck.errors import UserError

_SAMPLE_CHARACTERS = 200_000
_CHUNK_CHARACTERS = 1 << 20


@dataclass(frozen=True)
class TextFile:
    name: str
    encoding: str = "utf-8"

    @contextmanager
    def open(self, newline: str | None = None) -> Iterator[TextIO]:
        """Open the file after its byte order mark, if it has one."""
        try:
            "".encode(self.encoding)
        except LookupError:
            raise UserError(
                f"Unknown --encoding {self.encoding!r}. Common ones are utf-8, cp1252 and utf-16."
            ) from None
        try:
            with Path(self.name).open(encoding=self.encoding, newline=newline) as file:
                if file.read(1) != "\ufeff":
                    file.seek(0)
                yield file
        except UnicodeError:
            raise self._not_text() from None

    def read(self) -> str:
        with self.open() as file:
            return file.read()

    def sample(self) -> str:
        """Return the first lines, with their line ends as they are."""
        with self.open(newline="") as file:
            return file.read(_SAMPLE_CHARACTERS) + file.readline(_SAMPLE_CHARACTERS * 10)

    def chunks(self) -> Iterator[str]:
        with self.open() as file:
            while chunk := file.read(_CHUNK_CHARACTERS):
                yield chunk

    def lines(self) -> Iterator[tuple[int, str]]:
        """Yield each line that is not blank, with its number and without its line end."""
        with self.open() as file:
            for number, line in enumerate(file, 1):
                if line.strip():
                    yield number, line.removesuffix("\n")

    def refuse_nul(self) -> None:
        for index, chunk in enumerate(self.chunks()):
            if "\0" not in chunk:
                continue
            if index == 0 and chunk[:100].count("\0") > len(chunk[:100]) / 4:  # as in UTF-16 without its mark
                raise self._not_text()
            line = next(number for number, text in self.lines() if "\0" in text)
            raise UserError(f"{self.name}, line {line}: a NUL byte, which is not text. Remove it, or export again.")

    def _not_text(self) -> UserError:
        return UserError(f"{self.name} is not {self.encoding} text. Name its --encoding, such as cp1252 or utf-16.")
