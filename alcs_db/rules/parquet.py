"""Reading Parquet within the size limit."""

import pyarrow as pa
import pyarrow.parquet as pq

from alcs_db.errors import InputError
from alcs_db.rules.limits import MAX_FILE_BYTES

_BATCH_ROWS = 8_192


def parquet_table(content: bytes) -> pa.Table:
    """Counts bytes as it unpacks them, since a small file of repeated values can unpack to any size."""
    too_large = InputError(f"unpacks to more than the limit of {MAX_FILE_BYTES // 2**20} MiB.")
    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
        values = sum(group.column(at).num_values for group in groups for at in range(group.num_columns))
        if max(values, sum(group.total_byte_size for group in groups)) > MAX_FILE_BYTES:
            raise too_large
        batches, size = [], 0
        for batch in file.iter_batches(_BATCH_ROWS):
            batches.append(batch)
            size += batch.nbytes
            if size > MAX_FILE_BYTES:
                raise too_large
        table = pa.Table.from_batches(batches, file.schema_arrow)
        table.validate(full=True)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(f"is not a readable Parquet file ({str(error).strip()}).") from None
    return table
