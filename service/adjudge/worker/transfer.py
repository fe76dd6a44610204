"""Packing a version for another server, and trying one that has arrived."""

import math
from typing import Any

import msgspec
import structlog

from adjudge.settings import Settings
from adjudge.storage import artifacts, parcels
from adjudge.stores.versions import Version, VersionContent
from adjudge.usecases.work import Pack, Unpack
from adjudge_models import InputError, Pipeline
from adjudge_models.soundness import check_sound


def pack(work: Pack, settings: Settings) -> bytes:
    pipeline = artifacts.loads(work.artifact)
    description = {"version": work.version.model_dump(mode="json"), "trial": _trial(pipeline)}
    return parcels.pack(description, pipeline, parcels.transfer_key(settings))


def unpack(work: Unpack, settings: Settings) -> tuple[VersionContent, bytes]:
    key = parcels.transfer_key(settings)
    try:
        with work.file.open("rb") as file:
            description, arrived = parcels.unpack(file, key)
        origin = Version.model_validate(description["version"])
        check_sound(arrived)
        artifact = artifacts.dumps(arrived)
        pipeline = artifacts.loads(artifact)
        pipeline.warm_up()
        agrees = _agree(_trial(pipeline), description["trial"])
    except (InputError, OSError):
        raise
    except Exception as error:  # Data of another shape can raise nearly anything.
        structlog.get_logger().exception("import refused")
        message = "This release cannot read the model. Run the same release on both servers."
        raise InputError.at("file", message) from error
    if not agrees:
        message = "The model answers differently here. Run the same release on both servers."
        raise InputError.at("file", message)
    # Jobs and version numbers mean nothing on this server.
    source = {"job": None, "parent": None, "imported": f"{origin.model} version {origin.version}"}
    own = {
        "lineage": origin.lineage.model_copy(update=source),
        "sha256": artifacts.checksum(artifact),
    }
    return VersionContent.model_validate(dict(origin) | own), artifact


def _trial(pipeline: Pipeline) -> Any:
    return msgspec.json.decode(msgspec.json.encode(pipeline.predict(pipeline.probe(), "none")))


def _agree(ours: Any, theirs: Any) -> bool:
    """Equal but for rounding, which differs between processors."""
    match ours, theirs:
        case dict(), dict():
            return ours.keys() == theirs.keys() and all(_agree(ours[k], theirs[k]) for k in ours)
        case list(), list():
            return len(ours) == len(theirs) and all(map(_agree, ours, theirs))
        case float(), float():
            return math.isclose(ours, theirs, rel_tol=1e-6, abs_tol=1e-9)
    return bool(ours == theirs)
