"""The one process of a GPU. It takes the steps of all that GPU's workers, in the order asked.

Processes that each have a CUDA context take turns on the card, so every wait of one is lengthened
by the work of all the others.
"""

import faulthandler
import logging
import os
import pickle
import socket
import struct
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from logging.handlers import QueueHandler
from queue import SimpleQueue
from typing import Any, NamedTuple

import torch
from torch import nn

from lbp_torch.detectors.offload import Step
from lbp_torch.pipeline.messages import dump
from lbp_torch.runtime.devices import CPU, release_memory, working_on
from lbp_torch.runtime.gpu_check import fault_of
from lbp_torch.runtime.steps import LocalGpu

HUNG_SECONDS = 150


class Network(NamedTuple):
    digest: bytes
    weights: bytes | None
    """The pickled network, the first time that a connection names it."""


class Request(NamedTuple):
    step: Step | None
    """None asks why the GPU cannot be trusted."""
    arguments: tuple[Any, ...] = ()


class Reply(NamedTuple):
    outcome: Any
    error: str | None
    warnings: list[str]


def is_own(connection: socket.socket) -> bool:
    """Anyone can reach an abstract socket, and a pickle is as good as a program."""
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    return bool(struct.unpack("iII", credentials)[1] == os.geteuid())


class Station:
    """It ``ends`` when its last worker has gone, or after an error that CUDA will not forget."""

    def __init__(self, device: torch.device, *, replays: bool, end: Callable[[], None]) -> None:
        self._device, self._end = device, end
        self._gpu = LocalGpu(device, replays=replays and device != CPU)
        self._thread = ThreadPoolExecutor(1, "gpu")
        self._networks: dict[bytes, nn.Module] = {}
        self._connections: set[socket.socket] = set()
        self.warnings: SimpleQueue[logging.LogRecord] = SimpleQueue()

    def serve(self, listener: socket.socket) -> None:
        listener.settimeout(HUNG_SECONDS)  # the worker that started it may have died
        while True:
            connection, _ = listener.accept()
            if is_own(connection):
                listener.settimeout(None)
                self._connections.add(connection)
                threading.Thread(target=self._attend, args=(connection,), daemon=True).start()
            else:
                connection.close()

    def _attend(self, connection: socket.socket) -> None:
        """Requests are read here, while the GPU works on another's."""
        is_sound = True
        # Whatever goes wrong with a line, its worker will find it closed.
        with suppress(Exception), connection, connection.makefile("rwb") as file:
            while is_sound:
                reply, is_sound = self._thread.submit(self._answer, pickle.load(file)).result()
                dump(reply, file)  # type: ignore[arg-type, unused-ignore]
        self._connections.remove(connection)
        if not (is_sound and self._connections):
            self._end()

    def _answer(self, request: Request) -> tuple[Reply, bool]:
        outcome, error, is_sound = None, None, True
        # This watchdog needs no lock that a hung driver could hold.
        faulthandler.dump_traceback_later(HUNG_SECONDS, exit=True, file=2)
        try:
            outcome = self._outcome_of(request)
        except Exception:
            error = traceback.format_exc()
        if error:
            release_memory()
            is_sound = self._gpu.is_sound()
        faulthandler.cancel_dump_traceback_later()
        warnings = [self.warnings.get().getMessage() for _ in range(self.warnings.qsize())]
        return Reply(outcome, error, warnings), is_sound

    def _outcome_of(self, request: Request) -> Any:
        if request.step is None:
            return None if self._device == CPU else fault_of(self._device)
        for own in request.arguments:
            if isinstance(own, Network) and own.weights and own.digest not in self._networks:
                self._networks[own.digest] = pickle.loads(own.weights)
        given = (
            self._networks[a.digest] if isinstance(a, Network) else a for a in request.arguments
        )
        with working_on(self._device):
            return self._gpu.run(request.step, *given)


def main() -> None:
    descriptor, device, replays = sys.argv[1:]
    station = Station(torch.device(device), replays=replays == "True", end=partial(os._exit, 0))
    logging.getLogger("lbp_torch").addHandler(QueueHandler(station.warnings))
    station.serve(socket.socket(fileno=int(descriptor)))
