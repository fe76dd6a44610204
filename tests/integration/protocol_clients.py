"""Runs in the clients' own environment: a job on stdin, what each client got on stdout."""

import asyncio
import json
import sys

import httpx
import kserve
import numpy as np
import tritonclient.http as triton

job = json.load(sys.stdin)
URL, MODEL = job["url"], job["model"]
HEADERS = {"Authorization": f"Bearer {job['key']}"}
DTYPES = {"FP32": np.float32, "FP64": np.float64, "BYTES": object}


def tensors(kind, binary):
    for tensor in job["inputs"]:
        made = kind(tensor["name"], tensor["shape"], tensor["datatype"])
        made.set_data_from_numpy(np.array(tensor["data"], DTYPES[tensor["datatype"]]), binary)
        yield made


def with_triton(binary):
    with triton.InferenceServerClient(URL.removeprefix("http://")) as client:
        assert client.is_server_live(HEADERS) and client.is_server_ready(HEADERS)
        assert client.is_model_ready(MODEL, "1", HEADERS)
        assert not client.is_model_ready("absent", headers=HEADERS)
        assert client.get_model_metadata(MODEL, headers=HEADERS)["versions"] == ["1"]
        inputs = list(tensors(triton.InferInput, binary))
        outputs = [triton.InferRequestedOutput(name) for name in job["outputs"]]
        result = client.infer(
            MODEL, inputs, "1", outputs, headers=dict(HEADERS)
        )  # It adds to them.
        try:
            client.infer(MODEL, inputs)
        except triton.InferenceServerException as error:
            refusal = error.message()
    return {"outputs": {n: result.as_numpy(n).tolist() for n in job["outputs"]}, "refusal": refusal}


async def with_kserve(binary):
    async with kserve.InferenceRESTClient(kserve.RESTConfig(protocol="v2")) as client:
        assert await client.is_server_live(URL, HEADERS)
        assert await client.is_server_ready(URL, HEADERS)
        assert await client.is_model_ready(URL, MODEL, HEADERS)
        request = kserve.InferRequest(MODEL, list(tensors(kserve.InferInput, binary)))
        result = await client.infer(URL, request, MODEL, dict(HEADERS))
        assert result.parameters["model_version"] == "1"
        try:
            await client.infer(URL, request, MODEL)
        except httpx.HTTPStatusError as error:
            refusal = str(error)
    outputs = {n: result.get_output_by_name(n).as_numpy().tolist() for n in job["outputs"]}
    return {"outputs": outputs, "refusal": refusal}


results = {}
for form, binary in (("JSON", False), ("binary", True)):
    results[f"triton {form}"] = with_triton(binary)
    results[f"kserve {form}"] = asyncio.run(with_kserve(binary))
print(json.dumps(results))
