"""Reasons to refuse a request. Each maps to one HTTP status, for clients and for peers."""


class Refusal(Exception):
    status = 400

    @property
    def peer_status(self) -> int:
        return self.status


class Unauthorised(Refusal):
    status = 401


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    status = 404


class Conflict(Refusal):
    """The request is sound, but the cluster's state forbids it."""

    status = 409


class TooLarge(Refusal):
    status = 413


class Overloaded(Refusal):
    status = 429


class Unavailable(Refusal):
    """Worth retrying: a node is down, catching up, or sees another placement."""

    status = 503


class NoAnswer(Unavailable):
    """A node did not answer at all, as against one that said that it cannot."""


class NotOwner(Unavailable):
    def __init__(self, reason: str = "this node does not answer for that partition now") -> None:
        super().__init__(reason)

    @property
    def peer_status(self) -> int:
        return 421


class Incompatible(Unavailable):
    """The peer and this server have different secrets, or speak different protocols."""


class Unwritable(Unavailable):
    """A disk has failed, or holders are known to be down, so a retry within seconds is no use."""

    @property
    def peer_status(self) -> int:
        return 507


class StartError(Exception):
    """A server cannot start as it was told to. The message is for the person who started it."""


_BY_STATUS = {kind.status: kind for kind in Refusal.__subclasses__()}
_BY_STATUS |= {400: Refusal, 421: NotOwner, 507: Unwritable}


def refusal(status: int, detail: str) -> Refusal:
    return _BY_STATUS.get(status, Unavailable)(detail)
