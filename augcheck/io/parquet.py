"""A Parquet file as a table, read by pyarrow once its decoded size is known to be within the limits."""

__lazy_modules__ = ["pyarrow", "pyarrow.compute", "pyarrow.parquet"]

import json
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from augcheck.errors import UserError, brief
from augcheck.io import limits
from augcheck.io.tables import Table, from_arrow

_BATCH_BYTES = 100_000_000


def read(file: str) -> Table:
    try:
        _check_size(file)
        with pq.ParquetFile(file) as opened:
            arrow = opened.read(use_threads=False)
        described = json.loads((arrow.schema.metadata or {}).get(b"huggingface", "{}"))
        return from_arrow(arrow, file, described.get("info", {}).get("features", {}))
    except (ValueError, OSError, pa.ArrowException) as error:
        raise UserError(f"{file} is not a Parquet file that can be read ({brief(error)}). Export it again.") from None


def _check_size(file: str) -> None:
    metadata = pq.read_metadata(file)
    limits.check_size(metadata.num_rows, metadata.num_columns, file)
    chunks = [
        (group, metadata.schema.column(column), metadata.row_group(group).column(column))
        for group in range(metadata.num_row_groups)
        for column in range(metadata.num_columns)
    ]
    limits.check_size(1, sum(chunk.num_values for _, _, chunk in chunks), file)  # the items of lists count as cells
    sizes = [max(chunk.total_uncompressed_size, chunk.num_values * schema.length) for _, schema, chunk in chunks]
    total = sum(sizes)
    limits.check_bytes(total, file)

    # The metadata counts a text once however many rows repeat it, so such columns are measured, one at a time.
    for (group, schema, chunk), size in zip(chunks, sizes, strict=True):
        if schema.physical_type != "BYTE_ARRAY":
            continue
        if "DELTA_BYTE_ARRAY" in chunk.encodings:  # each text is stored as its difference from the one before
            dictionary, batch_size = None, max(1, _BATCH_BYTES // max(size, 1))
        elif chunk.has_dictionary_page:
            dictionary, batch_size = [schema.path], max(1, metadata.row_group(group).num_rows)
        else:
            continue
        total -= size
        with pq.ParquetFile(file, metadata=metadata, read_dictionary=dictionary) as opened:
            for batch in opened.iter_batches(batch_size, [group], [schema.path], use_threads=False):
                total += sum(map(_decoded_bytes, batch.columns))
                limits.check_bytes(total, file)


def _decoded_bytes(array: Any) -> int:
    if pa.types.is_dictionary(array.type):
        return pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0
    if pa.types.is_struct(array.type):
        return sum(map(_decoded_bytes, array.flatten()))
    if pa.types.is_nested(array.type):
        return _decoded_bytes(array.values)
    return array.nbytes
