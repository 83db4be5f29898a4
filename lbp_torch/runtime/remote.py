"""A worker's side of its GPU's process. The first worker to need that process starts it."""

import errno
import hashlib
import logging
import os
import pickle
import socket
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from lbp_torch.detectors.offload import Argument, Step
from lbp_torch.pipeline.messages import dump, pickled
from lbp_torch.runtime.station import HUNG_SECONDS, Network, Reply, Request, is_own

_PROGRAM = "from lbp_torch.runtime.station import main; main()"
_PATIENCE_SECONDS = HUNG_SECONDS + 50
_MAX_LOSSES, _FORGIVEN_SECONDS = 3, 3600
_log = logging.getLogger(__name__)


class GpuProcessError(Exception):
    """A step failed there, or the process is gone."""


class _LostError(GpuProcessError):
    pass


@dataclass
class _Line:
    file: Any
    pid: int = field(default_factory=os.getpid)
    sent: set[bytes] = field(default_factory=set)
    """The digests of networks."""


class RemoteGpu:
    def __init__(self, scan: str, device: torch.device) -> None:
        """``scan`` is a name that no other scan has."""
        self.device, self._address = device, f"\0lbp-torch-{scan}-{device}"
        self._line: _Line | None = None
        self._losses: list[float] = []
        self._digests = WeakKeyDictionary[nn.Module, bytes]()
        self._started: list[subprocess.Popen[bytes]] = []

    def fault(self) -> str | None:
        """Return why the GPU cannot be trusted, or None."""
        cause = None
        while True:
            try:
                self._open_line()
                return None
            except _LostError as error:
                cause = error
            except GpuProcessError as error:
                return str(cause or error).strip().splitlines()[-1]

    def run(self, step: Step, *arguments: Argument) -> tuple[Tensor, ...]:
        """A step keeps no state, so a new process can take one that the last was lost over."""
        while True:
            with suppress(_LostError):
                line = self._open_line()
                named = (self._named(a, line) if isinstance(a, nn.Module) else a for a in arguments)
                return tuple(self._ask(line, Request(step, tuple(named))))

    def close(self) -> None:
        line, self._line = self._line, None
        if line:
            with suppress(OSError):
                line.file.close()

    def _open_line(self) -> _Line:
        if self._line and self._line.pid == os.getpid():  # a fork must not share its parent's
            return self._line
        self._losses = [at for at in self._losses if time.monotonic() - at < _FORGIVEN_SECONDS]
        if len(self._losses) >= _MAX_LOSSES:
            raise GpuProcessError("its process was lost too often")
        try:
            line = self._line = _Line(self._connected())
        except OSError as error:
            self._count_loss()
            raise _LostError(f"its process could not be reached ({error})") from error
        if fault := self._ask(line, Request(None)):
            self._count_loss(_MAX_LOSSES)
            raise GpuProcessError(fault)
        return line

    def _ask(self, line: _Line, request: Request) -> Any:
        asked = time.monotonic()
        try:
            dump(request, line.file)
            reply: Reply = pickle.load(line.file)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            # A second hang would outlast the scan's patience with this worker.
            has_hung = time.monotonic() - asked > HUNG_SECONDS / 2
            self._count_loss(_MAX_LOSSES if has_hung else 1)
            raise _LostError(f"its process was lost ({error!r})") from error
        for warning in reply.warnings:
            _log.warning("%s", warning)
        if reply.error:
            raise GpuProcessError(reply.error)
        return reply.outcome

    def _count_loss(self, weight: int = 1) -> None:
        self.close()
        self._losses += [time.monotonic()] * weight

    def _named(self, network: nn.Module, line: _Line) -> Network:
        if (digest := self._digests.get(network)) and digest in line.sent:
            return Network(digest, None)
        weights = pickled(network)
        line.sent.add(digest := self._digests.setdefault(network, hashlib.sha256(weights).digest()))
        return Network(digest, weights)

    def _connected(self) -> Any:
        """Only one worker can bind the address. The others wait in its backlog."""
        with socket.socket(socket.AF_UNIX) as listener, socket.socket(socket.AF_UNIX) as connection:
            try:
                listener.bind(self._address)
                listener.listen(socket.SOMAXCONN)
                self._start(listener)
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise
            if connection.connect_ex(self._address):
                time.sleep(1)  # it is bound, and about to listen
                connection.connect(self._address)
            if not is_own(connection):
                raise PermissionError("another user has its address")
            connection.settimeout(_PATIENCE_SECONDS)
            return connection.makefile("rwb")

    def _start(self, listener: socket.socket) -> None:
        # If the last one was lost, a capture that went wrong may have been why.
        options = listener.fileno(), self.device, not self._losses
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM, *map(str, options)],
            stdin=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        )
        self._started = [own for own in self._started if own.poll() is None] + [process]


@cache
def remote_gpu(scan: str, device: str) -> RemoteGpu:
    """A worker keeps its line open, and with it the process, whatever its settings."""
    return RemoteGpu(scan, torch.device(device))
