"""Choosing the reader for an upload. The bytes decide, as names and content types often lie."""

import gzip
import re
import zlib
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from adjudge.files.delimited import read_csv
from adjudge.files.layout import Account, FileOptions, FileReading
from adjudge.files.limits import Limits
from adjudge.files.parquet import read_parquet
from adjudge.files.records import is_json_lines, read_records
from adjudge.files.text import CHUNK, as_utf8, first_chunk
from adjudge.files.workbook import read_workbook
from adjudge.settings import Settings
from adjudge_models import InputError, Sheet

_JSON_START = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\{\s*["}]|\[\s*[{\[\]])')
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_upload(
    source: Path | bytes, options: FileOptions, settings: Settings
) -> tuple[Sheet, Account]:
    """A file, or JSON records given as bytes."""
    account = Account(FileReading(format="json"))
    if isinstance(source, bytes):
        return read_records(source, Limits.of(settings, len(source))), account
    limits = Limits.of(settings, source.stat().st_size)
    with TemporaryDirectory(dir=source.parent, prefix=f"{source.name}.") as scratch:
        return _read(source, options, limits, account, Path(scratch)), account


def _read(
    path: Path, options: FileOptions, limits: Limits, account: Account, scratch: Path
) -> Sheet:
    file = account.file
    if first_chunk(path).startswith(b"\x1f\x8b"):
        path, file.compression = _gunzip(path, scratch / "plain", limits), "gzip"
    if (start := first_chunk(path)).startswith(b"PAR1\x15"):
        file.format = "parquet"
        return read_parquet(path, limits, account)
    if start.startswith(_WORKBOOK_STARTS):
        file.format = "excel"
        return read_workbook(path, options, limits, account)
    path, file.encoding = as_utf8(path, options.encoding, scratch)
    if _JSON_START.match(first_chunk(path)):
        content = path.read_bytes()
        file.format = "jsonl" if is_json_lines(content) else "json"
        return read_records(content, limits)
    file.format = "csv"
    return read_csv(path, options, limits, account, scratch)


def _gunzip(path: Path, target: Path, limits: Limits) -> Path:
    try:
        with path.open("rb") as packed, gzip.open(packed) as source, target.open("wb") as plain:
            while chunk := source.read(CHUNK):
                # Measured against the bytes read so far, a long bomb fails as soon as a short one.
                replace(limits, sent_bytes=packed.tell()).check_decoded(source.tell())
                plain.write(chunk)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError("The gzip file is damaged or cut short. Send it again.") from None
    return target
