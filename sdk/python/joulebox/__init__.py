"""Runs programs confined by joulebox, and verifies the evidence that they leave.

>>> result = joulebox.run(["python3", "analyse.py"], read=".", memory="512M", timeout=60)
>>> joulebox.verify(result.bundle, stdout=result.stdout).tier
'S2'
"""

from ._errors import Cancelled, Error, Invalid, ProgramNotFound, ProgramNotRunnable, Refused
from ._options import Options
from ._results import (
    Chunk,
    Denial,
    Energy,
    Locality,
    NotStored,
    Outcome,
    Result,
    Tee,
    UnitFailed,
    Usage,
    Verified,
)
from ._run import Run, run, run_async, start
from ._tee import TeeFacts, tee_verify
from ._verify import host_key, verify

__all__ = [
    "Cancelled",
    "Chunk",
    "Denial",
    "Energy",
    "Error",
    "Invalid",
    "Locality",
    "NotStored",
    "Options",
    "Outcome",
    "ProgramNotFound",
    "ProgramNotRunnable",
    "Refused",
    "Result",
    "Run",
    "Tee",
    "TeeFacts",
    "UnitFailed",
    "Usage",
    "Verified",
    "host_key",
    "run",
    "run_async",
    "start",
    "tee_verify",
    "verify",
]
