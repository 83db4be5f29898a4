"""What can go wrong, by whose fault it is. Any other exception is a bug in lbp_torch."""

from lbp_torch.core.results import Status


class LbpTorchError(Exception):
    """A fault that the user can mend. The message says how, so no traceback is needed."""


class SettingsError(LbpTorchError, ValueError):
    """An option or an argument is wrong."""


class InputError(LbpTorchError):
    """What was to be read is missing, damaged or not what it should be."""


class MediaError(InputError):
    """One file cannot be examined. It becomes that file's status and reason, and a scan goes on."""

    def __init__(self, reason: str, status: Status = Status.UNREADABLE) -> None:
        super().__init__(reason)
        self.status = status


class OutputError(LbpTorchError):
    """Nothing may or can be written there: it is someone else's, in use, or full."""


class WorkerError(LbpTorchError):
    """No worker can do the work, here or on a cluster."""
