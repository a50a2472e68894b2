"""Errors and rows as HTTP responses."""

from http import HTTPStatus
from typing import Any

import pyarrow as pa
from starlette.responses import JSONResponse, Response

from alcs_db.errors import AlcsError, ConflictError, DeletedError, InputError, NotFoundError, StoreUnavailableError
from alcs_db.formats.arrow import MEDIA_TYPE, arrow_bytes
from alcs_db.formats.row_files import plain_records, rows_text
from alcs_db.rows import Rows, exact_texts
from alcs_db.store.remote import CUT_HEADER

_STATUS: dict[type[AlcsError], HTTPStatus] = {
    InputError: HTTPStatus.BAD_REQUEST,
    NotFoundError: HTTPStatus.NOT_FOUND,
    DeletedError: HTTPStatus.NOT_FOUND,
    ConflictError: HTTPStatus.CONFLICT,
    StoreUnavailableError: HTTPStatus.SERVICE_UNAVAILABLE,
}


def error_reply(error: AlcsError, status: int | None = None) -> Response:
    """An error as JSON, with the name of its type so that a remote store can raise the same."""
    status = status or _STATUS.get(type(error), HTTPStatus.INTERNAL_SERVER_ERROR)
    return JSONResponse({"error": str(error), "kind": type(error).__name__}, int(status))


def rows_reply(rows: Rows, accepts: str, as_text: bool = False) -> Response:
    """Rows as Arrow or CSV for a client whose Accept header asks for it, and as JSON otherwise."""
    headers = {CUT_HEADER: rows.cut} if rows.cut else {}
    if MEDIA_TYPE in accepts:
        return Response(arrow_bytes(rows.arrow), media_type=MEDIA_TYPE, headers=headers)
    if "text/csv" in accepts:
        return Response(rows_text(rows, "csv"), media_type="text/csv", headers=headers)
    body: dict[str, Any] = {"columns": rows.arrow.column_names, "cut": rows.cut}
    if as_text:
        body["rows"] = list(zip(*map(exact_texts, rows.arrow.columns), strict=True))
        kinds = zip(rows.numeric, rows.arrow.schema.types, strict=True)
        body["numeric"] = [numeric or pa.types.is_decimal(kind) for numeric, kind in kinds]
    else:
        body["rows"] = plain_records(rows)
    return JSONResponse(body, headers=headers)
