"""Reading bytes as an upload, without a server."""

from pathlib import Path
from tempfile import TemporaryDirectory

from adjudge.files.layout import FileOptions
from adjudge.files.upload import read_upload
from adjudge.settings import Settings


def read(content, settings=None, **options):
    with TemporaryDirectory() as folder:
        path = Path(folder, "upload")
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_upload(path, FileOptions(**options), settings or Settings())
