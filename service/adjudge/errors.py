"""What can go wrong, apart from bad input, which is the model package's `InputError`.

Every message is written for the caller, and names the remedy where there is one.
"""


class AdjudgeError(Exception):
    """The root of the service's own errors."""


class MalformedError(AdjudgeError):
    """The request cannot be read at all."""


class UnauthorizedError(AdjudgeError):
    """The key is absent, unknown or revoked."""


class ForbiddenError(AdjudgeError):
    """The key lacks a scope."""


class NotFoundError(AdjudgeError):
    """There is no such thing."""


class ConflictError(AdjudgeError):
    """The request does not fit the present state."""


class DamagedError(ConflictError):
    """Something stored is missing, or is not what was written."""


class TooLargeError(AdjudgeError):
    """A stated limit was passed."""


class OverloadedError(AdjudgeError):
    """Too much work is waiting. The same request can succeed later."""


class BusyError(AdjudgeError):
    """The server has all the predictions it can hold. The same request can succeed later."""


class UnavailableError(AdjudgeError):
    """Storage or a child process failed. The same request can succeed later."""
