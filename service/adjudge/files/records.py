"""JSON records: a list of objects, alone or under `records`."""

import codecs

import jiter

from adjudge_models import InputError, Sheet
from adjudge_models.errors import Fault

_SHAPE = 'Send {"records": [{"column": value, ...}, ...]} with at least one record.'


def read_records(content: bytes) -> Sheet:
    try:
        data = jiter.from_json(
            content.removeprefix(codecs.BOM_UTF8), allow_inf_nan=False, catch_duplicate_keys=True
        )
    except ValueError as error:
        raise InputError.at("records", f"This is not valid JSON: {error}.") from None
    records = data.get("records") if isinstance(data, dict) else data
    if not isinstance(records, list) or not records:
        raise InputError.at("records", _SHAPE)
    for row, record in enumerate(records):
        if not isinstance(record, dict):
            fault = Fault(row=row, field="records", message=_SHAPE)
            raise InputError(f"Record {row} is not an object. {_SHAPE}", [fault])
    if not any(records):
        raise InputError.at("records", f"The records are all empty. {_SHAPE}")
    return Sheet.from_records(records)
