"""word2vec and GloVe files."""

from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from augcheck.errors import UserError, brief


def read_vectors(path: Path) -> tuple[list[str], np.ndarray]:
    """word2vec's text or binary (.bin) format, or GloVe's, which lacks the first line."""
    try:
        with path.open("rb") as file:
            first = file.readline().split()
            counted = len(first) == 2 and first[0].isdigit()
            width = int(first[1]) if counted else len(first) - 1
            if path.suffix == ".bin":
                return _read_binary(file.read(), int(first[0]), width)
        types = {f"f{i}": pa.float32() for i in range(1, width + 1)}
        table = csv.read_csv(
            path,
            csv.ReadOptions(skip_rows=int(counted), autogenerate_column_names=True, block_size=2**24),
            # GloVe's larger files have a few words with spaces in them.
            csv.ParseOptions(delimiter=" ", quote_char=False, invalid_row_handler=lambda row: "skip"),
            csv.ConvertOptions(column_types={"f0": pa.string(), **types}),
        )
        return table["f0"].to_pylist(), np.stack([table[name].to_numpy() for name in types], axis=1)
    except (ValueError, LookupError) as error:
        raise UserError(f"{path} is not a word2vec or GloVe file ({brief(error)}). Check --vectors.") from error


def _read_binary(data: bytes, count: int, width: int) -> tuple[list[str], np.ndarray]:
    words, matrix, start = [], np.empty((count, width), np.float32), 0
    for row in range(count):
        end = data.index(b" ", start)
        words.append(data[start:end].decode(errors="replace").strip())
        matrix[row] = np.frombuffer(data, "<f4", width, end + 1)
        start = end + 1 + 4 * width
    return words, matrix
