"""JSON records: a list of objects, alone or under `records`."""

import codecs

import jiter

from adjudge_models import InputError, Sheet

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
    sheet = Sheet.from_records(records)
    if not sheet.columns:
        raise InputError.at("records", f"The records are all empty. {_SHAPE}")
    return sheet
