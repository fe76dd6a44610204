"""The Python client. It loads neither the server nor the model package."""

from adjudge.client.client import Client
from adjudge.client.errors import ApiError, ClientError, JobError, TableWarning, UnreachableError
from adjudge.client.tables import File

__all__ = [
    "ApiError",
    "Client",
    "ClientError",
    "File",
    "JobError",
    "TableWarning",
    "UnreachableError",
]
