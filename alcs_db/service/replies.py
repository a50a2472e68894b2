"""Errors and rows as HTTP responses."""

from typing import Any

import pyarrow as pa
from starlette.responses import JSONResponse, Response

from alcs_db.errors import AlcsError, ConflictError, DeletedError, InputError, NotFoundError, StoreUnavailableError
from alcs_db.formats.arrow import MEDIA_TYPE, arrow_bytes
from alcs_db.formats.row_files import plain_records, rows_text
from alcs_db.rows import Rows, exact_texts
from alcs_db.store.remote import CUT_HEADER

_STATUS = {InputError: 400, NotFoundError: 404, DeletedError: 404, ConflictError: 409, StoreUnavailableError: 503}


def error_reply(error: AlcsError, status: int | None = None) -> Response:
    return JSONResponse({"error": str(error), "kind": type(error).__name__}, status or _STATUS.get(type(error), 500))


def rows_reply(rows: Rows, wanted: str, as_text: bool = False) -> Response:
    """Arrow or CSV for those who ask for it, and JSON otherwise."""
    headers = {CUT_HEADER: rows.cut} if rows.cut else {}
    if MEDIA_TYPE in wanted:
        return Response(arrow_bytes(rows.arrow), media_type=MEDIA_TYPE, headers=headers)
    if "text/csv" in wanted:
        return Response(rows_text(rows, "csv"), media_type="text/csv", headers=headers)
    body: dict[str, Any] = {"columns": rows.arrow.column_names, "cut": rows.cut}
    if as_text:
        body["rows"] = list(zip(*map(exact_texts, rows.arrow.columns), strict=True))
        kinds = zip(rows.numeric, rows.arrow.schema.types, strict=True)
        body["numeric"] = [numeric or pa.types.is_decimal(kind) for numeric, kind in kinds]
    else:
        body["rows"] = plain_records(rows)
    return JSONResponse(body, headers=headers)
