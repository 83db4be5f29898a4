"""Workers on a Ray cluster. Each actor minds the same worker process as a local scan does."""

import logging
import math
import os
import signal
import threading
from contextlib import suppress
from typing import Any

from lbp_torch.archive.pool import LostError
from lbp_torch.archive.resources import WORKER_BYTES
from lbp_torch.archive.worker import NoRoomError, Progress, Task, Worker
from lbp_torch.core.errors import LbpTorchError, WorkerError
from lbp_torch.runtime.limits import WORKERS_PER_GPU

_POLL_SECONDS = 2


class _Remote:
    def __init__(self, stall_seconds: float) -> None:
        # Ray shows each actor its own GPU only, so every worker is the first on its machine.
        self._worker = Worker(0, stall_seconds)

    def ping(self) -> None:
        pass

    def run(self, task: Task) -> Any:
        try:
            return self._worker.run(task)
        except LbpTorchError as error:
            return error


class Cluster:
    def __init__(
        self, address: str, *, workers: int | None, device: str, stall_seconds: float
    ) -> None:
        self._address, self._workers, self._device = address, workers, device
        self.stall_seconds = stall_seconds
        self.living: set[int] = set()
        self.options: dict[str, Any] = {"num_cpus": 1}

    def slots(self) -> list["_Slot"]:
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        if self._address == "local":
            # Despite its name, this keeps a node on loopback on Linux too.
            os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
        import ray

        on_terminate = signal.getsignal(signal.SIGTERM)
        own: dict[str, Any] = {"include_dashboard": False, "num_cpus": self._workers}
        try:
            ray.init(
                self._address,
                logging_level=logging.ERROR,
                log_to_driver=False,
                **(own if self._address == "local" else {}),
            )
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise WorkerError(f"cannot reach a Ray cluster at {self._address}: {error}") from error
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_terminate)  # Ray's own handler would skip our ending
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        gpus = sum(node.get("GPU", 0) for node in nodes) if self._device != "cpu" else 0
        if gpus:
            nodes = [node for node in nodes if "GPU" in node]
        room = sum(
            min(int(node.get("CPU", 0)), max(1, int(node.get("memory", 0) // WORKER_BYTES)))
            for node in nodes
        )
        count = self._workers or int(min(room, gpus * WORKERS_PER_GPU or room))
        if not count:
            raise WorkerError(f"the Ray cluster at {self._address} has no CPU to work on")
        if gpus:
            self.options["num_gpus"] = math.floor(1000 / math.ceil(count / gpus)) / 1000
        return [_Slot(self, number) for number in range(count)]


class _Slot:
    def __init__(self, cluster: Cluster, number: int) -> None:
        self._cluster, self._number = cluster, number
        self._actor: Any = None
        self._closed = threading.Event()

    def wait_until_ready(self) -> None:
        """Take no task before the cluster has found a place, which it may never do."""
        import ray

        cluster, alone = self._cluster, 0.0
        while self._number not in cluster.living and not self._closed.is_set():
            if self._actor is None:
                remote: Any = ray.remote(_Remote)
                options = remote.options(scheduling_strategy="SPREAD", **cluster.options)
                self._actor = options.remote(cluster.stall_seconds)
                ping = self._actor.ping.remote()
            try:
                ray.get(ping, timeout=_POLL_SECONDS)
                cluster.living.add(self._number)
            except ray.exceptions.GetTimeoutError:
                pass
            except ray.exceptions.RayError:
                self._actor = None
                self._closed.wait(_POLL_SECONDS)
            alone = 0 if cluster.living else alone + _POLL_SECONDS
            if alone > max(cluster.stall_seconds, 60):
                raise WorkerError(
                    "no worker can start on the Ray cluster: its nodes are gone, busy, or lack "
                    "lbp-torch. What was done is kept"
                )

    def run(self, task: Task, progress: Progress) -> Any:
        import ray

        if self._closed.is_set():
            raise NoRoomError
        try:
            outcome = ray.get(self._actor.run.remote(task))
        except ray.exceptions.RayError as error:
            self._cluster.living.discard(self._number)
            self._actor = None
            raise LostError(str(error).splitlines()[0]) from error
        if isinstance(outcome, LbpTorchError):
            raise outcome
        return outcome

    def close(self) -> None:
        import ray

        self._closed.set()
        if self._actor is not None:
            with suppress(ray.exceptions.RayError):
                ray.kill(self._actor)
