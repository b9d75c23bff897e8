"""What the package raises, but for the two errors that carry a result."""


class Error(Exception):
    """The base of the others. By itself: the joulebox program is missing, or died."""


class Refused(Error):
    """Nothing ran: the options or grants are wrong, or this host cannot enforce them."""


class ProgramNotFound(Refused):
    """There is no such program for the unit."""


class ProgramNotRunnable(Refused):
    """The unit's program exists, but cannot be run."""


class Cancelled(Error):
    """The run was cancelled before the unit started. A later cancellation is an outcome."""


class Invalid(Error):
    """The evidence is malformed or forged, is signed by another key, or is not as expected."""
