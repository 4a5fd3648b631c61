"""What the client raises. Every exception is an `Error`, and its text is one line."""


class Error(Exception):
    """Any failure of a call to the cluster."""


class BadArgument(Error, ValueError):
    """The client found a fault in what it was given, and sent nothing."""


class Unreachable(Error):
    """No answer came, retries included. A write may have been stored; repeating it is safe."""


class NotSettled(Error):
    """The cluster was still working when the time to wait ran out."""


class Refused(Error):
    """The cluster answered with a problem document."""

    def __init__(self, status: int, title: str, detail: str) -> None:
        super().__init__(status, title, detail)
        self.status = status
        self.title = title
        self.detail = detail

    def __str__(self) -> str:
        return f"{self.detail or self.title} (HTTP {self.status})"


class Invalid(Refused):
    """400, 413, 422: an id, a rating or a parameter is not acceptable."""


class Unauthorised(Refused):
    """401: the key is missing or unknown. 403: it is too weak; `detail` names the one needed."""


class NotFound(Refused):
    """404: there is no such item, node or route."""


class Conflict(Refused):
    """409: the cluster's state forbids the call, as an evaluation forbids other writes."""


class Unavailable(Refused):
    """429, 503: the cluster was still busy or short of nodes after the last retry."""


_BY_STATUS: dict[int, type[Refused]] = {
    400: Invalid,
    401: Unauthorised,
    403: Unauthorised,
    404: NotFound,
    409: Conflict,
    413: Invalid,
    422: Invalid,
    429: Unavailable,
    503: Unavailable,
}


def refusal(status: int, title: str, detail: str) -> Refused:
    return _BY_STATUS.get(status, Refused)(status, title, detail)
