"""What the store refuses, and why. Users see these messages as they are."""


class StoreError(Exception):
    pass


class NotFound(StoreError):
    """It does not exist, or belongs to another key: the caller cannot tell which."""


class Conflict(StoreError):
    """The present state does not allow it."""


class Unavailable(StoreError):
    """A part of the service does not answer. The same call may work later."""


class DiskFull(Unavailable):
    def __init__(self, cause: str = "The server's disk is full, so this was not stored.") -> None:
        super().__init__(
            f"{cause} Nothing else is harmed. Delete old jobs or uploads, or add space, and send "
            "it again."
        )


class Broken(StoreError):
    """A part of the service answered with an error that waiting will not cure."""


class LeaseLost(StoreError):
    """The job was cancelled, deleted or given to another worker."""
