"""How large an input may be."""

from augcheck.errors import require

MAX_BYTES = 500_000_000
MAX_ROWS = 5_000_000
MAX_CELLS = 100_000_000
MAX_TEXT_CHARACTERS = 100_000
MAX_CELL_CHARACTERS = 10_000_000
MAX_CLASSES = 2_000


def check_bytes(count: int, name: str) -> None:
    require(count <= MAX_BYTES, f"{name} holds data over the limit of {MAX_BYTES:,} bytes. Use a sample of it.")


def check_size(rows: int, cells: int, name: str) -> None:
    require(rows <= MAX_ROWS, f"{name} is over the limit of {MAX_ROWS:,} rows or lines. Use a sample of it.")
    require(cells <= MAX_CELLS, f"{name} is over the limit of {MAX_CELLS:,} cells. Keep only the columns you need.")
