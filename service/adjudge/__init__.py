"""Adjudge: a prediction service for credit scoring, fraud detection and diagnosis."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from adjudge.client import (
        ApiError,
        Client,
        ClientError,
        File,
        JobError,
        TableWarning,
        UnreachableError,
    )
else:

    def __getattr__(name: str) -> object:
        # On first use, so that neither the server nor `adjudge --help` waits for httpx.
        if name in __all__:
            return getattr(import_module("adjudge.client"), name)
        raise AttributeError(f"module 'adjudge' has no attribute {name!r}")


__all__ = [
    "ApiError",
    "Client",
    "ClientError",
    "File",
    "JobError",
    "TableWarning",
    "UnreachableError",
]
