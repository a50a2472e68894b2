"""The arrays that RLlib packs into text: a pickle, compressed with LZ4, in Base64.

Nothing is unpickled. The pickle's instructions are only listed, and the bytes and their type are taken from that list.
"""

import base64
import pickletools
import re
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from alcs_db.errors import InputError
from alcs_db.rules.limits import MAX_FILE_BYTES

_LZ4_IN_BASE64 = "BCJNG"  # how the first bytes of every LZ4 frame are spelled
_BLOCK_BYTES = 2**16
_TYPE_CODE = re.compile(r"[fiub][1248]")  # NumPy's name for a type of number, such as f4
_UNREADABLE_CODES = {"O8", ">"}  # for Python objects, and for big-endian numbers


def is_packed_array(cell: Any) -> bool:
    return isinstance(cell, str) and cell.startswith(_LZ4_IN_BASE64)


def _decompressed(text: str) -> bytes:
    """The pickle in a packed text, cut off at the limit on a file's size."""
    with pa.input_stream(pa.py_buffer(base64.b64decode(text)), "lz4") as stream:
        blocks = iter(partial(stream.read, _BLOCK_BYTES), b"")
        return b"".join(islice(blocks, MAX_FILE_BYTES // _BLOCK_BYTES))


def unpacked_rows(text: str, name: str, rows: int) -> list[Any]:
    """The array's values in so many rows. A row is a number, or a list of several."""
    instructions = pickletools.genops(_decompressed(text))
    opcodes, arguments = zip(*((opcode.name, argument) for opcode, argument, _ in instructions), strict=True)
    words = [argument for argument in arguments if isinstance(argument, str)]
    type_codes = list(filter(_TYPE_CODE.fullmatch, words))
    # The pickle of one array has one or two blocks of bytes, and the last holds its values.
    blocks = [position for position, argument in enumerate(arguments) if isinstance(argument, bytes | bytearray)]
    is_one_array = len(type_codes) == 1 and len(blocks) in (1, 2)
    is_in_fortran_order = "F" in words or bool(blocks and opcodes[blocks[-1] - 1] == "NEWTRUE")
    if not is_one_array or is_in_fortran_order or _UNREADABLE_CODES & set(words):
        raise InputError(
            f"{name} is a pickle of more than an array of numbers, and unpickling it could run code. "
            "Have RLlib write the log with output_compress_columns=[]."
        )
    values = np.frombuffer(arguments[blocks[-1]], type_codes[0]).reshape(rows, -1)
    return list((values[:, 0] if values.shape[1] == 1 else values).tolist())
