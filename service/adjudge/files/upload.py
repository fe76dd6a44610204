"""Choosing the reader for an upload."""

import re
from pathlib import Path

from adjudge.files.delimited import read_csv
from adjudge.files.records import read_records
from adjudge_models import Sheet

# The bytes decide, since curl and many clients declare a content type that nobody chose.
_JSON_START = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\{\s*["}]|\[\s*[{\[\]])')


def read_upload(path: Path) -> Sheet:
    with path.open("rb") as file:
        start = file.read(1024)
    return read_records(path.read_bytes()) if _JSON_START.match(start) else read_csv(path)
