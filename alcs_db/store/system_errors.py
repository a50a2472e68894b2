"""Telling what the system refused from DuckDB's message, which gives the system's words and no error number.

Windows words its errors in the user's language, so the system itself is asked what it calls each.
"""

import ctypes
import errno
import os
import sys
from typing import NamedTuple


class Cause(NamedTuple):
    """A reason for which the system refuses something, as its error numbers and Windows's."""

    errnos: tuple[int, ...]
    windows_codes: tuple[int, ...]

    def is_behind(self, error: Exception) -> bool:
        """Whether the error's message has the system's words for this cause."""
        wordings = [os.strerror(number) for number in self.errnos]
        if sys.platform == "win32":
            wordings += [ctypes.FormatError(code).rstrip(". ") for code in self.windows_codes]
        return any(wording in str(error) for wording in wordings)


_ERROR_FILE_NOT_FOUND, _ERROR_PATH_NOT_FOUND, _ERROR_ACCESS_DENIED, _ERROR_WRITE_PROTECT = 2, 3, 5, 19
_ERROR_HANDLE_DISK_FULL, _ERROR_DISK_FULL, _ERROR_INVALID_NAME, _ERROR_DISK_QUOTA_EXCEEDED = 39, 112, 123, 1295

DISK_FULL = Cause(
    (errno.ENOSPC, errno.EDQUOT, errno.EFBIG), (_ERROR_HANDLE_DISK_FULL, _ERROR_DISK_FULL, _ERROR_DISK_QUOTA_EXCEEDED)
)
NO_PERMISSION = Cause((errno.EACCES, errno.EPERM, errno.EROFS), (_ERROR_ACCESS_DENIED, _ERROR_WRITE_PROTECT))
_OTHER_LASTING = Cause(
    (errno.ENOENT, errno.EISDIR, errno.ENOTDIR, errno.ENAMETOOLONG, errno.EMFILE, errno.EIO),
    (_ERROR_FILE_NOT_FOUND, _ERROR_PATH_NOT_FOUND, _ERROR_INVALID_NAME),
)


def may_be_busy(error: Exception) -> bool:
    """Whether opening the file can succeed later.

    On Windows a file that another program holds simply cannot be opened, and DuckDB does not always say who holds it.
    """
    if "set lock" in str(error) or "already open" in str(error):
        return True
    is_lasting = any(cause.is_behind(error) for cause in (DISK_FULL, NO_PERMISSION, _OTHER_LASTING))
    return "Cannot open file" in str(error) and not is_lasting
