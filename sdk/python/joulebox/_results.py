"""Reports and verified claims as objects."""

from __future__ import annotations

import dataclasses
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeVar

from ._errors import Error

_T = TypeVar("_T")


class Chunk(NamedTuple):
    """Some output, as it arrived."""

    stream: Literal["stdout", "stderr"]
    data: bytes


@dataclass(frozen=True)
class Outcome:
    """How a run ended. Failed has one of `exit_code`, `signal` and `trap`; Terminated, `breach`."""

    kind: Literal["Completed", "Failed", "Terminated"]
    exit_code: int | None = None
    signal: int | None = None
    trap: str | None = None
    breach: str | None = None

    def __str__(self) -> str:
        if self.kind == "Completed":
            return "completed"
        if self.kind == "Terminated":
            return f"was terminated ({self.breach})"
        if self.trap is not None:
            return f"failed (trap: {self.trap})"
        return (
            f"failed (signal {self.signal})" if self.signal else f"failed (exit {self.exit_code})"
        )


@dataclass(frozen=True)
class Usage:
    wall_us: int
    cpu_us: int
    peak_memory_bytes: int
    fuel: int | None = None


@dataclass(frozen=True)
class Energy:
    """What one class of device drew. `method` is not signed, so verified claims lack it."""

    device: str
    estimated_uj: int
    provenance: Literal["Estimator", "ModelBased", "HwShunt"]
    measured_uj: int | None = None
    method: str | None = None


@dataclass(frozen=True)
class Denial:
    """An access that was denied, and the option of `joulebox run` that would allow it."""

    resource: str
    target: str
    allow_with: str
    id: str | None = None


@dataclass(frozen=True)
class Result:
    """A sealed run. Only `bundle` is signed: give it to `verify`."""

    outcome: Outcome
    tier: str
    attestation_id: str
    usage: Usage
    energy: tuple[Energy, ...]
    denials: tuple[Denial, ...]
    truncated: bool
    notes: tuple[str, ...] = field(repr=False)
    stdout: bytes = field(repr=False)
    stderr: bytes = field(repr=False)
    bundle: bytes = field(repr=False)

    @property
    def ok(self) -> bool:
        return self.outcome.kind == "Completed"

    @property
    def joules(self) -> float:
        """The estimate for all devices."""
        return sum(each.estimated_uj for each in self.energy) / 1e6

    def check(self) -> Result:
        """This result if the unit completed. Otherwise it raises UnitFailed."""
        if not self.ok:
            raise UnitFailed(self)
        return self


class NotStored(Error):
    """The unit ran, but its evidence or output could not be stored. `result` is what survived."""

    def __init__(self, message: str, result: Result | None = None) -> None:
        super().__init__(message)
        self.result = result


class UnitFailed(Error):
    """From `Result.check`: the outcome is not Completed."""

    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        denials = (f"denied {each.target} ({each.allow_with})" for each in self.result.denials[:5])
        return "; ".join([f"the unit {self.result.outcome}", *denials])


@dataclass(frozen=True)
class Tee:
    """The report that was checked. No hardware stands behind the kind "Software"."""

    kind: str
    measurement_hex: str
    tcb_hex: str
    status: str | None = None


@dataclass(frozen=True)
class Locality:
    """The host's claim. `verdict` is "NotRefuted" or "Unsubstantiated"; neither confirms it.

    The verdict is on `position` alone, which need not lie in the region or the jurisdiction.
    """

    region: str
    jurisdiction: str
    verdict: str
    observations: int
    counted: int
    position: Mapping[str, int] | None = None
    bound: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Verified:
    """The claims of a bundle that `verify` accepted."""

    outcome: Outcome
    tier: str
    argv: tuple[str, ...]
    energy: tuple[Energy, ...]
    attestation_id: str
    unit_id: str
    grants_id: str
    host_id: str
    sequence: int
    started_at_us: int
    finished_at_us: int
    runtime: str | None = None
    profile_id: str | None = None
    tee: Tee | None = None
    locality: Locality | None = None
    audit_prev: str | None = None


def _make(kind: type[_T], members: Mapping[str, Any], **others: object) -> _T:
    """Passes over members that a later program adds."""
    names = {each.name for each in dataclasses.fields(kind)}  # type: ignore[arg-type]
    return kind(**{name: value for name, value in members.items() if name in names} | others)


def _text(value: str | Mapping[str, str]) -> str:
    return value if isinstance(value, str) else os.fsdecode(bytes.fromhex(value["hex"]))


def _energy(records: list[dict[str, Any]]) -> tuple[Energy, ...]:
    return tuple(_make(Energy, each, device=each["class"]) for each in records)


def result_of(answer: Mapping[str, Any], stdout: bytes, stderr: bytes, truncated: bool) -> Result:
    report = answer["report"]
    return _make(
        Result,
        report,
        outcome=_make(Outcome, report["outcome"]),
        usage=_make(Usage, report["usage"]),
        energy=_energy(report["energy"]),
        denials=tuple(
            _make(Denial, each, target=_text(each["target"])) for each in report["denials"]
        ),
        notes=tuple(answer["notes"]),
        stdout=stdout,
        stderr=stderr,
        truncated=truncated,
        bundle=json.dumps(report["bundle"], separators=(",", ":"), ensure_ascii=False).encode(),
    )


def verified_of(claims: Mapping[str, Any]) -> Verified:
    return _make(
        Verified,
        {**claims, **claims.get("mechanism", {})},
        outcome=_make(Outcome, claims["outcome"]),
        argv=tuple(map(_text, claims["argv"])),
        energy=_energy(claims["energy"]),
        tee=_make(Tee, claims["tee"]) if "tee" in claims else None,
        locality=_make(Locality, claims["locality"]) if "locality" in claims else None,
    )
