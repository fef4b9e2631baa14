import os

import pytest
from harness import Daemon

import kedid as kedi


@pytest.fixture(scope="session")
def scripts(request, tmp_path_factory):
    """The flags that offer each test's replies as a model named after it."""
    folder, flags = tmp_path_factory.mktemp("scripts"), {}
    for item in request.session.items:
        if marker := item.get_closest_marker("replies"):
            path = folder / f"{item.originalname}.toml"
            path.write_text("\n".join(marker.args))
            flags[path] = f"--script={path.stem}={path}"
    return list(flags.values())


@pytest.fixture(scope="session")
def daemon(scripts, tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("daemon"), *scripts) as started:
        yield started


@pytest.fixture
def model(request):
    marked = request.node.get_closest_marker("replies")
    return f"scripted:{request.node.originalname}" if marked else None


@pytest.fixture(autouse=True)
def client(daemon, model, monkeypatch):
    for name in [name for name in os.environ if name.startswith("KEDI_")]:
        monkeypatch.delenv(name)
    with kedi.Client(daemon.address) as connected:
        kedi.configure(client=connected, model=model)
        yield connected
