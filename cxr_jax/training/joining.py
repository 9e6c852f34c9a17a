"""Finding the other hosts, from flags or from Slurm's variables."""

import ipaddress
import os
import re
import socket
from collections.abc import Mapping
from typing import NamedTuple

import jax

from cxr_jax.errors import UserError


class Place(NamedTuple):
    processes: int
    process: int
    gpus: list[int] | None = None  # of those that the process can see; None for all


def _tasks_on_this_node(slurm: Mapping[str, str]) -> int:
    """Slurm lists each node's tasks in the form "4(x2),3"."""
    counts = []
    for tasks, nodes in re.findall(r"(\d+)(?:\(x(\d+)\))?", slurm["SLURM_STEP_TASKS_PER_NODE"]):
        counts += [int(tasks)] * int(nodes or 1)
    return counts[int(slurm["SLURM_NODEID"])]


def slurm_place(slurm: Mapping[str, str]) -> Place:
    """A task takes every GPU that is its own, and its share of those that its node's tasks share."""
    if "SLURM_PROCID" not in slurm:
        raise UserError("Outside Slurm, --coordinator needs --num-processes and --process-id.")
    if "SLURM_STEP_TASKS_PER_NODE" not in slurm:
        raise UserError("Under sbatch, start the command with srun, so that every task runs it.")
    visible = len([name for name in slurm.get("CUDA_VISIBLE_DEVICES", "").split(",") if name])
    tasks = _tasks_on_this_node(slurm)
    gpus = None
    if "SLURM_GPUS_PER_TASK" not in slurm and visible >= tasks > 1:
        share = visible // tasks
        first = int(slurm["SLURM_LOCALID"]) * share
        gpus = list(range(first, first + share))
    return Place(int(slurm["SLURM_NTASKS"]), int(slurm["SLURM_PROCID"]), gpus)


def _check_can_listen(host: str, port: int) -> None:
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        socket.create_server(address, family=family).close()
    except OSError as error:
        raise UserError(
            f"The first host cannot listen on {host}:{port} ({error.strerror}). Give --coordinator "
            "one of its addresses and a free port."
        ) from error
    means_loopback = host in ("localhost", address[0]) or os.environ.get("SLURM_NNODES") == "1"
    if ipaddress.ip_address(address[0]).is_loopback and not means_loopback:
        raise UserError(
            f"On the first host, {host} stands for {address[0]}, which no other host can reach. "
            "Give --coordinator its IP address, or localhost if all run on one machine."
        )


def join(coordinator: str, count: int | None = None, index: int | None = None) -> None:
    """Call before any other use of JAX. Slurm's variables stand in for `count` and `index`."""
    host, _, port = coordinator.rpartition(":")
    if not host or not port.isdecimal() or not 0 < int(port) < 2**16:
        raise UserError(f"The coordinator must be HOST:PORT, not {coordinator!r}.")
    place = slurm_place(os.environ) if count is None or index is None else Place(count, index)
    if not 0 <= place.process < place.processes:
        raise UserError("--process-id counts from 0, and must be under --num-processes.")
    if place.process == 0:
        _check_can_listen(host.strip("[]"), int(port))
    jax.config.update("jax_enable_preemption_service", False)  # it would take over SIGTERM
    jax.distributed.initialize(
        coordinator,
        place.processes,
        place.process,
        place.gpus,
        cluster_detection_method="deactivate",  # it would pin each task to one GPU
        coordinator_bind_address=coordinator,  # or it would listen on every interface
        heartbeat_timeout_seconds=30,
    )
