"""Tables as Arrow streams, which is how rows travel to and from a server."""

import struct

import pyarrow as pa

from alcs_db.errors import InputError

MEDIA_TYPE = "application/vnd.apache.arrow.stream"
_HEADER, _COMPRESSION = 2, 3  # field numbers of Message and RecordBatch in Arrow's Message.fbs


def arrow_bytes(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


def _field(metadata: bytes, table: int, number: int) -> int:
    """Where a field of a FlatBuffers table lies, or 0 if it is absent."""
    directory = table - struct.unpack_from("<i", metadata, table)[0]
    [directory_size] = struct.unpack_from("<H", metadata, directory)
    entry = struct.calcsize(f"<{2 + number}H")  # The directory starts with two sizes, and then has an entry per field.
    [offset] = struct.unpack_from("<H", metadata, directory + entry) if entry < directory_size else [0]
    return table + int(offset) if offset else 0


def _is_compressed(metadata: bytes) -> bool:
    """Whether a batch is compressed. PyArrow would only say so after unpacking it, to whatever size it claims."""
    header = _field(metadata, struct.unpack_from("<I", metadata)[0], _HEADER)
    return bool(_field(metadata, header + struct.unpack_from("<I", metadata, header)[0], _COMPRESSION))


def arrow_table(content: bytes, schema: pa.Schema) -> pa.Table:
    """The table in a stream from outside. It is refused unless it can be no larger than the stream."""
    for message in pa.ipc.MessageReader.open_stream(content):
        if message.type != "schema" and (
            message.type != "record batch" or _is_compressed(message.metadata.to_pybytes())
        ):
            raise InputError("holds compressed Arrow batches, which are not read.")
    table = pa.ipc.open_stream(content).read_all()
    if not table.num_columns or any(field.type != schema.field(field.name).type for field in table.schema):
        raise InputError("holds Arrow columns of the wrong type.")
    return table
