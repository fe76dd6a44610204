"""From bytes to a UTF-8 file whose lines end in LF or CRLF."""

import codecs
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import charset_normalizer

from adjudge_models import InputError

CHUNK = 1 << 20
_NARROW = ["utf_8", "cp1252"]
_WIDE = ["utf_16", "utf_16_le", "utf_16_be"]


def chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(partial(file.read, CHUNK), b"")


def first_chunk(path: Path) -> bytes:
    return next(chunks(path), b"")


def as_utf8(path: Path, encoding: str | None, scratch: Path) -> tuple[Path, str]:
    """The file itself if it will do, else a copy in `scratch`; and the encoding that it had."""
    try:
        name = codecs.lookup(encoding or _detect(path)).name
        if name == "utf-8" and _has_usual_line_ends(first_chunk(path)):
            return path, name
        copy = scratch / "utf8"
        with path.open(encoding=name) as source, copy.open("w", encoding="utf-8") as target:
            shutil.copyfileobj(source, target, CHUNK)
    except LookupError:
        raise InputError.at("encoding", "Name a text encoding, such as utf-8 or cp1250.") from None
    except UnicodeError:
        raise wrong_encoding() from None
    return copy, name


def wrong_encoding() -> InputError:
    return InputError(
        "The file cannot be read as text. Send CSV, Excel, Parquet or JSON; "
        "if it is CSV, name its encoding with the option `encoding`."
    )


def _has_usual_line_ends(start: bytes) -> bool:
    """Polars does not take a lone CR for a line's end. The chunk may end within a CRLF."""
    return start.count(b"\r") <= start.count(b"\r\n") + 1 < start.count(b"\n")


def _detect(path: Path) -> str:
    with path.open("rb") as file:
        sample = file.read(CHUNK)
        marked = sample.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        if not (wide := marked or sample.count(0) > len(sample) / 8):
            # The only accent may be on the last line, and ASCII says nothing.
            while sample and sample.isascii():
                sample = file.read(CHUNK)
            sample += file.readline(CHUNK)
    allowed = _WIDE if wide else _NARROW
    matches = charset_normalizer.from_bytes(
        sample, cp_isolation=allowed, threshold=100, preemptive_behaviour=False
    )
    fitting = [name for match in matches for name in match.could_be_from_charset]
    if not fitting:
        raise wrong_encoding()
    return fitting[0] if wide else min(fitting, key=allowed.index)
