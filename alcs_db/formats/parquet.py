"""Reading Parquet within the size limit."""

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from alcs_db.errors import InputError
from alcs_db.rules.limits import MAX_FILE_BYTES

_BATCH_ROWS = 8_192


def _unpacked_bytes(values: pa.Array) -> int:
    if pa.types.is_dictionary(values.type) and not pa.types.is_primitive(values.type.value_type):
        return int(pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0)
    if pa.types.is_struct(values.type):
        return sum(map(_unpacked_bytes, values.flatten()))
    return _unpacked_bytes(values.values) if pa.types.is_nested(values.type) else int(values.nbytes)


def parquet_table(content: bytes, most_bytes: int = MAX_FILE_BYTES) -> pa.Table:
    """The table in a file. It is measured first with its repeated texts still packed, as those can unpack to any
    size.
    """
    too_large = InputError(f"unpacks to more than the limit of {most_bytes // 2**20:,} MiB.")
    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        # This reads no row. It raises an error for damaged chunks, where asking `group.column` would abort the process.
        list(file.reader.iter_batches(0, range(file.num_row_groups)))
        groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
        chunks = [group.column(column) for group in groups for column in range(group.num_columns)]
        if max(sum(chunk.num_values for chunk in chunks), sum(group.total_byte_size for group in groups)) > most_bytes:
            raise too_large
        size, columns = 0, file.metadata.num_columns
        packed_columns = [
            column for column in range(columns) if any(chunk.has_dictionary_page for chunk in chunks[column::columns])
        ]
        for group in range(len(groups)):
            reader = pq.ParquetFile(pa.BufferReader(content), metadata=file.metadata, read_dictionary=packed_columns)
            for batch in reader.iter_batches(_BATCH_ROWS, [group]):
                size += sum(map(_unpacked_bytes, batch.columns))
                if size > most_bytes:
                    raise too_large
        table = file.read()
        table.validate(full=True)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(f"is not a readable Parquet file ({str(error).strip()}).") from None
    return table
