"""Proof, before any program runs, that the sandbox holds on this kernel with this Python."""

import asyncio
import os
import socket
from collections.abc import Callable
from pathlib import Path

from kedid_worker.channel import DESCRIPTOR
from kedid_worker.sandbox import Sandbox, SandboxError


def run(sandbox: Sandbox, folder: Path) -> None:
    """Try the sandbox in a child, on files made in folder, beside where the runs' will be."""
    root = folder / "self-test"
    root.mkdir()
    own, other = root / "own", folder / "other"
    own.touch()
    other.touch()

    reader, writer = os.pipe()
    pid = os.fork()
    if pid == 0:
        try:
            os.dup2(writer, DESCRIPTOR)
            sandbox.enter(os.open(root, os.O_RDONLY))
            _probe(own, other)
            os._exit(0)
        except Exception as error:
            os.write(DESCRIPTOR, str(error).encode())
        finally:
            os._exit(1)

    os.close(writer)
    with open(reader, encoding="utf-8") as report:
        problem = report.read()
    if code := os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]):
        raise SandboxError(problem or f"the self-test ended with status {code}")


def _probe(own: Path, other: Path) -> None:
    own.read_bytes()
    Path(asyncio.__file__).read_bytes()
    asyncio.run(asyncio.sleep(0))

    forbidden: dict[str, Callable[[], object]] = {
        "read another run's file": other.read_bytes,
        "list the runs": lambda: list(other.parent.iterdir()),
        "write a file": lambda: own.write_bytes(b""),
        "change a file's mode": lambda: own.chmod(0o600),
        "open a socket": socket.socket,
        "start a process": lambda: os.fork() or os._exit(0),
        "signal the zygote": lambda: os.kill(os.getppid(), 0),
    }
    for what, attempt in forbidden.items():
        try:
            attempt()
        except PermissionError:
            continue
        raise SandboxError(f"a worker could {what}")
