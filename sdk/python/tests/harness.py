"""A real daemon, and the scripts that stand in for its model."""

import json
import os
import re
import subprocess
import time

import pytest

PATIENCE = 40

# Marks a test with its model's turns. The daemon is started with those of all the tests.
replies = pytest.mark.replies


def calls(tool, /, when="", **arguments):
    call = f"{{name = {json.dumps(tool)}, arguments = {json.dumps(json.dumps(arguments))}}}"
    return f"[[turn]]\nwhen = {json.dumps(when)}\ncalls = [{call}]\n"


def answers(when="", **captures):
    return f"[[turn]]\nwhen = {json.dumps(when)}\noutput = {json.dumps(json.dumps(captures))}\n"


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return result


def environment(**variables):
    """Return this process's environment without the settings of whoever runs the tests."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("KEDI_", "OTEL_"))}
    return kept | variables


class Daemon:
    def __init__(self, folder, *flags, **variables):
        self.address = "127.0.0.1:0"
        self._command = [os.environ["KEDID"], f"--data={folder}/data", "--console=off", *flags]
        self._log, self._environment = folder / "kedid.log", environment(**variables)

    def start(self):
        with self._log.open("w") as log:
            command = [*self._command, f"--listen={self.address}"]
            self._process = subprocess.Popen(command, stderr=log, env=self._environment)
        self.address = until(self._serving)[1]

    def _serving(self):
        assert self._process.poll() is None, self._log.read_text()
        return re.search(r'"msg":"serving","address":"([^"]+)"', self._log.read_text())

    def kill(self):
        self._process.kill()
        self._process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
