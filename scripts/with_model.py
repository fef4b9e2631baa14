"""Run a command with the providers' base URLs set to a llama.cpp server, which stops when it ends.

Usage: with_model.py LLAMA_SERVER MODEL.gguf COMMAND...
"""

import os
import signal
import socket
import subprocess
import sys
import time
from http.client import HTTPConnection
from pathlib import Path

HOST = "127.0.0.1"
START_SECONDS = 120


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


def healthy(port: int) -> bool:
    connection = HTTPConnection(HOST, port, timeout=5)
    try:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()


def main(llama_server: str, model: Path, command: list[str]) -> int:
    port, log = free_port(), model.with_suffix(".log")
    template = Path(__file__).with_name("chat-template.jinja")
    serve = [llama_server, "--model", str(model), "--host", HOST, "--port", str(port)]
    serve += ["--ctx-size", "4096", "--parallel", "1", "--chat-template-file", str(template)]
    # Its threads spin while they wait for one another, so leave cores for the command.
    serve += ["--threads", str(max(1, (os.cpu_count() or 1) // 2))]

    with log.open("w") as output, subprocess.Popen(serve, stdout=output, stderr=output) as server:
        try:
            deadline = time.monotonic() + START_SECONDS
            while not healthy(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    sys.exit(f"llama-server did not start: see {log}")
                time.sleep(0.2)
            url = f"http://{HOST}:{port}"
            local = {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": ""}
            local |= {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": ""}
            return subprocess.call(command, env=os.environ | local)
        finally:
            server.kill()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the server is stopped.
    sys.exit(main(sys.argv[1], Path(sys.argv[2]), sys.argv[3:]))
