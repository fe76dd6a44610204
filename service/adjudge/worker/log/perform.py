"""The work on the decision log that a child does with storage of its own."""

from contextlib import closing

from adjudge.files.layout import FileOptions
from adjudge.files.stored import load_sheet
from adjudge.files.upload import read_upload
from adjudge.settings import Settings
from adjudge.storage.blobs import Blobs
from adjudge.storage.changes import Changes
from adjudge.storage.database import Database
from adjudge.storage.log.opening import open_log
from adjudge.stores.datasets import StoredTable
from adjudge.stores.log.outcomes import Outcomes
from adjudge.stores.registry import Registry
from adjudge.usecases.outcomes import Labelling
from adjudge.usecases.work import Erase, ExportLog, RecordOutcomes
from adjudge.worker.log.erasure import erase
from adjudge.worker.log.export import export_log

LogWork = Erase | ExportLog | RecordOutcomes


def perform_on_log(work: LogWork, blobs: Blobs, settings: Settings) -> object:
    if isinstance(work, ExportLog):
        export_log(work, settings)
        return None
    with closing(Database(settings)) as database:
        registry = Registry(database, blobs, Changes(settings.folder("run") / "changes"))
        if isinstance(work, Erase):
            return erase(work, settings, registry)
        if isinstance(work.rows, StoredTable):
            sheet = load_sheet(work.rows.read(blobs))
        else:
            sheet, _ = read_upload(work.rows, FileOptions(), settings)
        with closing(open_log(settings)) as log:
            return Labelling(Outcomes(log), registry).record(sheet, work.skip_bad_rows)
