"""A file's bytes as text."""

from pathlib import Path

from augcheck.errors import UserError
from augcheck.io import limits


def read_text(file: str | Path, encoding: str = "utf-8") -> str:
    """Return the text. In a file with one kind of line end throughout, each becomes a line feed."""
    try:
        text = Path(file).read_text(encoding, newline="").removeprefix("\ufeff")
    except LookupError:
        raise UserError(f"Unknown --encoding {encoding!r}. Common ones are utf-8, cp1252 and utf-16.") from None
    except UnicodeError:
        raise UserError(f"{file} is not {encoding} text. Name its --encoding, such as cp1252 or utf-16.") from None
    if text.count("\n") == text.count("\r\n"):
        text = text.replace("\r\n" if "\n" in text else "\r", "\n")
    limits.check_size(text.count("\n") - 1, 0, str(file))  # one line may be a header
    return text
