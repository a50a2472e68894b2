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

_LZ4_IN_BASE64 = "BCJNG"
_BLOCK_BYTES = 2**16
_TYPE_CODE = re.compile(r"[fiub][1248]")


def is_packed_array(cell: Any) -> bool:
    return isinstance(cell, str) and cell.startswith(_LZ4_IN_BASE64)


def unpacked_rows(text: str, name: str, rows: int) -> list[Any]:
    """The array's values in so many rows. A row is a number, or a list of several."""
    with pa.input_stream(pa.py_buffer(base64.b64decode(text)), "lz4") as stream:
        pickled = b"".join(islice(iter(partial(stream.read, _BLOCK_BYTES), b""), MAX_FILE_BYTES // _BLOCK_BYTES))
    kinds, arguments = zip(*((step.name, argument) for step, argument, _ in pickletools.genops(pickled)), strict=True)
    words = [argument for argument in arguments if isinstance(argument, str)]
    blocks = [at for at, argument in enumerate(arguments) if isinstance(argument, bytes | bytearray)]
    codes = list(filter(_TYPE_CODE.fullmatch, words))
    is_in_fortran_order = "F" in words or bool(blocks and kinds[blocks[-1] - 1] == "NEWTRUE")
    if len(codes) != 1 or not blocks or len(blocks) > 2 or is_in_fortran_order or {"O8", ">"} & set(words):
        raise InputError(
            f"{name} is a pickle of more than an array of numbers, and unpickling it could run code. "
            "Have RLlib write the log with output_compress_columns=[]."
        )
    values = np.frombuffer(arguments[blocks[-1]], codes[0]).reshape(rows, -1)
    return list((values[:, 0] if values.shape[1] == 1 else values).tolist())
