"""Users' text files: tables and lists, gzipped or not, in the encodings that people save."""

import gzip
import io
import logging
import os
import zlib
from pathlib import Path

from gwsieve.errors import InputError

logger = logging.getLogger(__name__)

MAX_TEXT_BYTES = 2_000_000_000
_GZIP_MAGIC = b"\x1f\x8b"


def read_bytes(path: str | os.PathLike) -> bytes:
    """Read a file or a pipe whole, and inflate it if it is gzipped."""
    try:
        with Path(path).open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == _GZIP_MAGIC else file
            raw = io.BytesIO()
            while raw.tell() <= MAX_TEXT_BYTES and (chunk := stream.read(1 << 20)):
                raw.write(chunk)
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {cause}. Check the path and the file.") from error
    if raw.tell() > MAX_TEXT_BYTES:
        raise InputError(
            f"{path} holds more than {MAX_TEXT_BYTES / 1e9:g} GB, the limit for a table or list. "
            "Keep only the columns that you need, or save a table as Parquet."
        )
    return raw.getvalue()


def decode(raw: bytes, path: str | os.PathLike) -> str:
    """Decode UTF-8, UTF-16 or Windows-1252, and end every line with a line feed."""
    from bs4.dammit import UnicodeDammit

    decoded = UnicodeDammit(raw, user_encodings=["utf-8", "cp1252"])
    logger.debug("%s was read as %s", path, decoded.original_encoding)
    text = decoded.unicode_markup or ""
    if "\0" in text:
        raise InputError(f"{path} is not a text file. Save it as UTF-8 text, gzipped or not.")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def read_text(path: str | os.PathLike) -> str:
    return decode(read_bytes(path), path)
