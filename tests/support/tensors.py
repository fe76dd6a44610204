"""Records as Open Inference requests, and replies as predictions."""

import json
import struct

import numpy as np

NESTED = {"reasons", "warnings", "errors", "contributions", "interval", "suggestions"}


def as_inputs(records, numbers="FP64"):
    columns = {name: [record[name] for record in records] for name in records[0]}
    return [
        {
            "name": name,
            "shape": [len(data)],
            "datatype": "BYTES" if str in map(type, data) else numbers,
            "data": data,
        }
        for name, data in columns.items()
    ]


def as_binary(inputs, **fields):
    """The `content` and `headers` of a request with raw tensors."""
    described, raw = [], b""
    for tensor in map(dict, inputs):
        data = tensor.pop("data")
        if tensor["datatype"] == "BYTES":
            texts = [str(value).encode() for value in data]
            packed = b"".join(struct.pack("<I", len(text)) + text for text in texts)
        else:
            packed = np.array(data, {"FP32": "<f4", "FP64": "<f8"}[tensor["datatype"]]).tobytes()
        described.append(tensor | {"parameters": {"binary_data_size": len(packed)}})
        raw += packed
    head = json.dumps({"inputs": described, **fields}).encode()
    return {"content": head + raw, "headers": {"Inference-Header-Content-Length": str(len(head))}}


def as_predictions(outputs):
    """From each output's values by name."""
    columns = [map(json.loads, data) if name in NESTED else data for name, data in outputs.items()]
    return [dict(zip(outputs, row, strict=True)) for row in zip(*columns, strict=True)]


def without_ids(predictions):
    return [{name: v for name, v in answer.items() if name != "id"} for answer in predictions]
