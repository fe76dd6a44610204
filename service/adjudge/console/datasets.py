"""Uploading a table, and how it was read."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from adjudge.api.context import Caller, Id, Using
from adjudge.api.routes.datasets import upload_dataset
from adjudge.console.forms import Refusal
from adjudge.console.pages import Paging, go_to, render
from adjudge.errors import AdjudgeError
from adjudge_models import InputError

router = APIRouter(prefix="/datasets")

_FIELDS = ("file", "encoding", "sheet", "header", "footer")


@router.get("")
def list_datasets(request: Request, using: Using, window: Paging) -> Response:
    return render(request, "datasets.html", page=using.datasets.page(window), refusal=Refusal())


@router.post("")
async def upload(
    request: Request,
    using: Using,
    by: Caller,
    window: Paging,
    encoding: Annotated[str | None, Query(pattern=r"^[\w -]{1,40}$")] = None,
    sheet: Annotated[str | None, Query(max_length=255)] = None,
    header: Annotated[int | None, Query(ge=0, lt=10**6)] = None,
    footer: Annotated[int | None, Query(ge=0, le=10_000)] = None,
) -> Response:
    line = None if header is None else str(header or "none")
    try:
        dataset = await upload_dataset(
            request, using, by, encoding=encoding, sheet=sheet, header=line, footer=footer
        )
    except (InputError, AdjudgeError) as error:
        refusal = Refusal.of(error, {name: name for name in _FIELDS})
        page = await run_in_threadpool(using.datasets.page, window)
        return render(request, "datasets.html", status=refusal.status, page=page, refusal=refusal)
    return go_to(f"/datasets/{dataset.id}")


@router.get("/{id}")
def show_profile(request: Request, using: Using, id: Id) -> Response:
    return render(request, "dataset.html", dataset=using.datasets.get(id))
