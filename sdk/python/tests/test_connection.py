import asyncio
import concurrent.futures
import hashlib
import socket
import subprocess
import sys
import threading

import pytest
from harness import PATIENCE, Daemon, answers, calls, environment, replies

import kedid as kedi


@kedi.query
def ping() -> str:
    """kedi
    = pong
    """


class Gate:
    """Holds a callback until the test lets it go, and counts its calls."""

    def __init__(self):
        self.count, self.entered, self.open = 0, threading.Event(), threading.Event()

    def __call__(self, answer):
        self.count += 1
        self.entered.set()
        assert self.open.wait(PATIENCE)
        return answer


@replies(calls("pay"), answers("paid", outcome="once"))
@pytest.mark.parametrize("shared", [False, True], ids=["caller", "host-and-reviewer"])
def test_a_restart_repeats_neither_a_question_nor_a_call(tmp_path, scripts, model, shared):
    asking, paying, events = Gate(), Gate(), []

    def approve(_):
        return asking(kedi.ApprovalDecision.allow())

    def pay() -> str:
        return paying("paid")

    with (
        Daemon(tmp_path, "--heartbeat=200ms", *scripts) as daemon,
        kedi.Client(daemon.address) as client,
        client.host("till", [pay]),
        client.review(approve, subject="shared"),
        concurrent.futures.ThreadPoolExecutor() as pool,
    ):
        own = {"tools": [pay], "approval": approve}
        others = {
            "tools": [kedi.from_toolset("till", "pay")],
            "approval": "ask",
            "subject": "shared",
        }

        @kedi.query(client=client, model=model, timeout=PATIENCE, **(others if shared else own))
        def settle() -> str:
            """kedi
            > use: pay
            >> The outcome is [outcome].
            = `outcome`
            """

        def watched():
            with kedi.context(on_event=events.append):
                return settle()

        outcome = pool.submit(watched)
        for gate in (asking, paying):
            assert gate.entered.wait(PATIENCE)
            daemon.kill()
            gate.open.set()
            daemon.start()
        assert outcome.result(PATIENCE) == "once"
    assert (asking.count, paying.count) == (1, 1)
    sequences = [event.sequence for event in events if not event.HasField("answer_ignored")]
    assert sequences == list(range(1, len(sequences) + 1))


def test_closing_a_client_ends_its_calls(client):
    def close():
        client.close()

    @kedi.query(tools=[close], ephemeral=True)
    def doomed():
        """kedi
        = <close()>
        """

    with pytest.raises(RuntimeError, match="closed"):
        doomed()


def test_runs_go_on_over_streams_that_are_cut_as_they_answer(tmp_path):
    made = []

    async def step(n: int) -> int:
        made.append(n)
        await asyncio.sleep(n / 100)
        return n

    @kedi.query(tools=[step])
    async def walk(n: int) -> str:
        """kedi
        = <step(<n>)>
        """

    async def many():
        return await asyncio.gather(*map(walk, range(100)))

    with Daemon(tmp_path, "--max-connection-age=500ms") as daemon:
        kedi.configure(server=daemon.address)
        assert asyncio.run(many()) == [str(n) for n in range(100)]
    assert sorted(made) == list(range(100))


def test_a_replica_that_is_down_is_passed_over(daemon):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        down = f"127.0.0.1:{deaf.getsockname()[1]}"
        kedi.configure(server=down)
        with pytest.raises(kedi.UnavailableError):
            ping()
        kedi.configure(server=f"{down}, {daemon.address}")
        assert [ping() for _ in range(8)] == ["pong"] * 8


def test_a_refusal_for_now_is_waited_out(tmp_path):
    (tmp_path / "quotas.toml").write_text("[default]\nrate = 4\nburst = 1\n")
    with Daemon(tmp_path, f"--quotas={tmp_path}/quotas.toml") as daemon:
        client = kedi.Client(daemon.address)
        for ephemeral in (False, False, True, True):
            kedi.configure(client=client, ephemeral=ephemeral)
            assert ping() == "pong"
        kedi.configure(client=client)
        assert client.wait(client.start(ping)) == "pong"


@pytest.fixture
def guarded(tmp_path):
    """A daemon that takes the key "sesame", or its own certificate, over TLS."""
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=ada"
    subprocess.run(
        [*request.split(), "-addext", "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key],
        check=True,
        capture_output=True,
    )
    grant = 'tenant = "acme"\nroles = ["admin"]\n'
    digest = hashlib.sha256(b"sesame").hexdigest()
    (tmp_path / "credentials.toml").write_text(
        f'[[key]]\nname = "ada"\nhash = "sha256:{digest}"\n{grant}'
        f'[[certificate]]\ncommon_name = "ada"\n{grant}'
    )
    tls = (f"--tls-cert={cert}", f"--tls-key={key}", f"--tls-client-ca={cert}")
    with Daemon(tmp_path, f"--credentials={tmp_path}/credentials.toml", *tls) as daemon:
        yield daemon


def test_credentials_come_from_options_or_the_environment(guarded, tmp_path, monkeypatch):
    monkeypatch.setenv("KEDI_SERVER", guarded.address)
    monkeypatch.setenv("KEDI_CA", str(tmp_path / "cert.pem"))
    kedi.configure(cert=tmp_path / "cert.pem", key=tmp_path / "key.pem")
    assert ping() == "pong"

    token = tmp_path / "token"
    monkeypatch.setenv("KEDI_TOKEN_FILE", str(token))
    kedi.configure()
    for content, complaint in (("wrong", "."), ("two words", "not one word")):
        token.write_text(content)
        with pytest.raises(kedi.AccessError, match=complaint) as caught:
            ping()
        assert content not in str(caught.value)
    token.write_bytes("\ufeffsesame\r\n".encode())
    assert ping() == "pong"

    async def fetch():
        return "sesame"

    token.unlink()
    kedi.configure(token=fetch)
    assert ping() == "pong"


def test_a_run_goes_on_with_a_new_key_when_its_own_is_revoked(guarded, tmp_path):
    key, credentials, renewed = ["sesame"], tmp_path / "credentials.toml", threading.Event()

    def token():
        if key[-1] != "sesame":
            renewed.set()
        return key[-1]

    def rotate() -> str:
        old, new = (hashlib.sha256(each).hexdigest() for each in (b"sesame", b"barley"))
        key.append("barley")
        draft = tmp_path / "draft.toml"
        draft.write_text(credentials.read_text().replace(old, new))
        draft.replace(credentials)
        assert renewed.wait(PATIENCE)
        return "rotated"

    @kedi.query(tools=[rotate])
    def turn() -> str:
        """kedi
        = <rotate()>
        """

    kedi.configure(server=guarded.address, ca=tmp_path / "cert.pem", token=token)
    assert (turn(), key) == ("rotated", ["sesame", "barley"])


def test_a_call_after_a_fork_is_refused_and_does_not_hang(daemon):
    program = """
import os, kedid
client = kedid.Client()
list(client.list_toolsets())
if os.fork() == 0:
    try:
        list(client.list_toolsets())
    except RuntimeError as error:
        print(error, flush=True)
    os._exit(0)
os.wait()
"""
    said = subprocess.check_output(
        [sys.executable, "-c", program],
        env=environment(KEDI_SERVER=daemon.address),
        text=True,
        timeout=PATIENCE,
    )
    assert "does not survive a fork" in said


def test_a_refusal_that_crosses_the_start_keeps_its_reason(guarded, tmp_path):
    @kedi.query(ephemeral=True)
    def echo(text: str):
        """kedi
        = <text>
        """

    kedi.configure(server=guarded.address, ca=tmp_path / "cert.pem", token="wrong")
    for size in range(0, 2 << 20, 100 << 10):
        with pytest.raises(kedi.AccessError):
            echo("x" * size)


def test_credentials_that_make_no_sense_are_refused_before_any_call(monkeypatch):
    with pytest.raises(ValueError, match="in clear"):
        kedi.Client("kedid.invalid:7450", token="sesame")
    with pytest.raises(ValueError, match="not both"):
        kedi.Client(token="sesame", token_file="token")
    with pytest.raises(ValueError, match="go together"):
        kedi.Client(cert="cert.pem")
    monkeypatch.setenv("KEDI_TLS", "maybe")
    with pytest.raises(ValueError, match="KEDI_TLS"):
        kedi.Client()
