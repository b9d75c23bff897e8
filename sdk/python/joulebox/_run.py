"""Runs a unit through the joulebox program, by the protocol of src/core/embedding.h."""

from __future__ import annotations

import contextlib
import errno
import json
import os
import select
import socket
import sys
import threading
import time
import weakref
from collections import deque
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from . import _linux, _options, _program
from ._errors import Cancelled, Error, ProgramNotFound, ProgramNotRunnable, Refused
from ._options import Options, Path
from ._results import Chunk, NotStored, Result, result_of

if sys.version_info >= (3, 11):
    from typing import Unpack
elif TYPE_CHECKING:
    from typing_extensions import Unpack
else:

    class Unpack:
        """So that the annotations can be evaluated without a dependency."""

        def __class_getitem__(cls, _):
            return Any


_MAX_OUTPUT = 64 << 20
_BLOCK = 64 << 10
_LONGEST_POLL_S = 86400
_INSIST_S = 1.1  # a second request to cancel, this much later, ends the unit at once
_STREAMS: tuple[Literal["stdout", "stderr"], ...] = ("stdout", "stderr")
_REFUSALS = {"not_found": ProgramNotFound, "not_runnable": ProgramNotRunnable}


def _reap(pidfd: int) -> None:
    # The caller may ignore SIGCHLD or reap its children itself; nothing rests on the status.
    with contextlib.suppress(ChildProcessError):
        os.waitid(_linux.P_PIDFD, pidfd, os.WEXITED)


def _readable(fds: Sequence[int], timeout: float | None) -> list[int]:
    poller = select.poll()
    for fd in fds:
        poller.register(fd, select.POLLIN)
    ms = None if timeout is None else min(max(timeout, 0), _LONGEST_POLL_S) * 1000
    return [fd for fd, _ in poller.poll(ms)]


def _copy_of(given: contextlib.ExitStack, stream: str, file: Any) -> int:
    try:
        if isinstance(file, bool):
            raise TypeError
        fd = _program.copy(file)
    except (TypeError, ValueError, OSError) as error:
        if isinstance(error, OSError) and error.errno not in (None, errno.EBADF):
            raise
        instead = "give bytes as `input`" if stream == "stdin" else "leave it out to capture it"
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{stream}: expected an open file that has a descriptor; or {instead}") from None
    return _program.closed_by(given, fd)


def _abandon(held: contextlib.ExitStack, channel: socket.socket, owner: int) -> None:
    """Cancels the run. The program is reaped without holding up the caller."""
    if os.getpid() == owner:
        with contextlib.suppress(OSError):
            channel.shutdown(socket.SHUT_WR)  # a close is not heard while a fork has a copy
        threading.Thread(target=held.close, daemon=True).start()


class Run:
    """A run under way, from `start`. Iterating it, with `for` or `async for`, gives its output.

    It is for one thread or task at a time, except that any may call `cancel`. Leaving its `with` or
    `async with` block, dropping it, or the end of the process cancels a run that has not ended.
    """

    def __init__(self, argv: Sequence[Path], options: Options) -> None:
        if isinstance(argv, str | bytes | os.PathLike) or not argv:
            raise TypeError("argv is a list of the program and its arguments; no shell is used")
        rest: dict[str, Any] = dict(options)
        limit = rest.pop("max_output", None)
        self._limit: int = _MAX_OUTPUT if limit is None else limit
        if not isinstance(self._limit, int) or self._limit < 0:
            raise ValueError("max_output: expected a whole number of bytes")
        self._pipes: dict[int, Literal["stdout", "stderr"]] = {}
        self._kept = {stream: bytearray() for stream in _STREAMS}
        self._answer = bytearray()
        self._unseen: deque[Chunk] = deque()  # read for a loop that may be left and taken up again
        self._closing = threading.RLock()  # or `cancel` could write to the number's next owner
        self._truncated = self._answered = self._cancelled = False
        self._exported = options.get("vnc") is not None
        self._password: str | None = None
        self._ending: Result | Error | None = None
        with contextlib.ExitStack() as held, contextlib.ExitStack() as given:
            reaper = held.enter_context(contextlib.ExitStack())  # last, once the channel is closed
            fds = [self._open_input(given, rest)]
            fds += [self._open_output(held, given, name, rest.pop(name, None)) for name in _STREAMS]
            fds += [self._open_channel(held, given), self._open_grants(given, rest)]
            program, *arguments = argv
            words = ["embedded/1", *_options.words(rest), "--", *_options.programs([program])]
            words += map(_options.literal, arguments)
            pid = _program.spawn(words, fds)
            given.close()
            with contextlib.suppress(ProcessLookupError):
                reaper.callback(_reap, _program.closed_by(reaper, _linux.pidfd_open(pid)))
            self._held = held.pop_all()
        self._finalizer = weakref.finalize(self, _abandon, self._held, self._channel, os.getpid())
        self._finalizer.atexit = False

    @staticmethod
    def _open_input(given: contextlib.ExitStack, options: dict[str, Any]) -> int:
        data, file = options.pop("input", None), options.pop("stdin", None)
        if data is not None and file is not None:
            raise ValueError("give input or stdin, not both")
        if data is not None:
            if not isinstance(data, str | bytes | bytearray | memoryview):
                raise TypeError("input: expected bytes or text; a file goes in `stdin`")
            return _program.file_of(given, data.encode() if isinstance(data, str) else bytes(data))
        if file is None:
            return _program.closed_by(given, os.open(os.devnull, os.O_RDONLY))
        return _copy_of(given, "stdin", file)

    def _open_output(
        self,
        held: contextlib.ExitStack,
        given: contextlib.ExitStack,
        stream: Literal["stdout", "stderr"],
        file: Any,
    ) -> int:
        if file is not None:
            fd = _copy_of(given, stream, file)
            getattr(file, "flush", lambda: None)()
            return fd
        ours, theirs = os.pipe()
        theirs = _program.closed_by(given, theirs)
        ours = _program.closed_by(held, ours)
        os.set_blocking(ours, False)
        self._pipes[ours] = stream
        return theirs

    def _open_channel(self, held: contextlib.ExitStack, given: contextlib.ExitStack) -> int:
        ours, theirs = socket.socketpair()
        with ours, theirs:
            self._channel = held.enter_context(socket.socket(fileno=_program.copy(ours.fileno())))
            self._channel.setblocking(False)
            return _program.closed_by(given, _program.copy(theirs.fileno()))

    @staticmethod
    def _open_grants(given: contextlib.ExitStack, options: dict[str, Any]) -> int:
        if not isinstance(grants := options.get("grants"), Mapping):
            return _program.file_of(given, b"")
        options["grants"] = "/proc/self/fd/4"
        return _program.file_of(given, json.dumps(dict(grants), default=os.fspath).encode())

    def _sources(self) -> list[int]:
        return [*self._pipes, self._channel.fileno()]

    def _take(self, fd: int) -> Chunk | None:
        try:
            data = os.read(fd, _BLOCK)
        except BlockingIOError:
            return None
        if not data:
            del self._pipes[fd]
            return None
        kept = self._kept[self._pipes[fd]]
        self._truncated |= len(kept) + len(data) > self._limit
        kept += data[: self._limit - len(kept)]
        return Chunk(self._pipes[fd], data)

    def _hear(self) -> None:
        try:
            data = self._channel.recv(_BLOCK)
        except ConnectionResetError:
            data = b""
        self._answer += data
        if self._answer.startswith(b"VNC on ") and b"\n" in self._answer:
            line, _, self._answer = self._answer.partition(b"\n")
            self._password = line.split()[-1].decode()
        self._answered = not data or self._answer.endswith(b"\n")

    def _step(self, timeout: float | None) -> list[Chunk]:
        """Reads what is ready. The answer follows all output, so with it comes the rest."""
        ready = [] if self._answered else _readable(self._sources(), timeout)
        chunks = [chunk for fd in ready if fd in self._pipes and (chunk := self._take(fd))]
        if self._channel.fileno() in ready:
            self._hear()
        if self._answered:
            for fd in list(self._pipes):
                while chunk := self._take(fd):
                    chunks.append(chunk)
            self._ending = self._conclude()
            self._finalizer.detach()
            with self._closing:
                self._held.close()
        return chunks

    def _conclude(self) -> Result | Error:
        if not self._answer and self._cancelled:
            return Cancelled("cancelled before the unit started")
        if not self._answer.endswith(b"\n"):
            return Error(
                "the joulebox program ended without an answer: it was killed, or is not of this "
                "package's version"
            )
        answer = json.loads(self._answer)
        stdout, stderr = (bytes(self._kept.pop(stream)) for stream in _STREAMS)
        result = result_of(answer, stdout, stderr, self._truncated) if "report" in answer else None
        if result and "error" not in answer:
            return result
        kind, message = answer["error"]["kind"], answer["error"]["message"]
        if kind == "not_stored":
            return NotStored(message, result)
        return _REFUSALS.get(kind, Refused)(message)

    async def _step_async(self, timeout: float | None = None) -> list[Chunk]:
        if self._answered:
            return self._step(0)
        import asyncio  # it takes longer to load than a run does

        loop = asyncio.get_running_loop()
        ready = asyncio.Event()
        sources = self._sources()
        timer = None if timeout is None else loop.call_later(timeout, ready.set)
        try:
            for fd in sources:
                loop.add_reader(fd, ready.set)
            await ready.wait()
        finally:
            for fd in sources:
                loop.remove_reader(fd)
            if timer:
                timer.cancel()
        return self._step(0)

    def _result(self) -> Result:
        if isinstance(self._ending, Result):
            return self._ending
        raise self._ending or TimeoutError("the run has not ended")

    def __iter__(self) -> Iterator[Chunk]:
        while self._unseen or self._ending is None:
            if self._unseen:
                yield self._unseen.popleft()
            else:
                self._unseen += self._step(None)
        self._result()

    async def __aiter__(self) -> AsyncIterator[Chunk]:
        while self._unseen or self._ending is None:
            if self._unseen:
                yield self._unseen.popleft()
            else:
                self._unseen += await self._step_async()
        self._result()

    def wait(self, timeout: float | None = None) -> Result:
        """The result. After `timeout` seconds it raises TimeoutError, and the run goes on."""
        deadline = None if timeout is None else time.monotonic() + timeout
        while self._ending is None:
            left = None if deadline is None else deadline - time.monotonic()
            self._step(left)
            if left is not None and left <= 0:
                break
        return self._result()

    async def wait_async(self) -> Result:
        """The result. If the task is cancelled the run goes on, unless its block is left."""
        while self._ending is None:
            await self._step_async()
        return self._result()

    def vnc_password(self) -> str:
        """Waits until the display of a run with `vnc` is exported, just before the unit starts."""
        if not self._exported:
            raise ValueError("this run has no `vnc`")
        while self._password is None and not self._answered:
            _readable([self._channel.fileno()], None)
            self._hear()
        if self._password is None:
            self.wait()
            raise Error("the run ended, and its display was never exported")
        return self._password

    def cancel(self) -> None:
        """Sends the unit SIGTERM. It has 10 s to clean up, and the run is still sealed."""
        self._cancelled = True
        with self._closing, contextlib.suppress(OSError):  # it has ended
            self._channel.send(b"c", socket.MSG_NOSIGNAL)

    def _insist(self) -> Iterator[float]:
        """Cancels until the run has ended, and yields how long to wait meanwhile."""
        while self._ending is None:
            self.cancel()
            again = time.monotonic() + _INSIST_S
            while self._ending is None and (left := again - time.monotonic()) > 0:
                yield left

    def __enter__(self) -> Run:
        return self

    def __exit__(self, *_: object) -> None:
        for left in self._insist():
            self._step(left)

    async def __aenter__(self) -> Run:
        return self

    async def __aexit__(self, *_: object) -> None:
        for left in self._insist():
            await self._step_async(left)


def start(argv: Sequence[Path], **options: Unpack[Options]) -> Run:
    """Starts a run and returns at once. A refusal is raised by `wait`, or by iterating."""
    return Run(argv, options)


def run(argv: Sequence[Path], **options: Unpack[Options]) -> Result:
    """Runs a program with only the access that the options name, and returns the sealed result."""
    with Run(argv, options) as running:
        return running.wait()


async def run_async(argv: Sequence[Path], **options: Unpack[Options]) -> Result:
    """`run` for asyncio. Cancelling the task cancels the run, which is still sealed and logged."""
    async with Run(argv, options) as running:
        return await running.wait_async()
