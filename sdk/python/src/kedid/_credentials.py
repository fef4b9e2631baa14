"""Who a client is, and whom it trusts."""

import ipaddress
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypedDict

import grpc

from kedid import _errors, _loops

StrPath = str | os.PathLike[str]


class Credentials(TypedDict, total=False):
    """What is left out comes from the environment: `token_file` from KEDI_TOKEN_FILE, and so on."""

    token: str | Callable[[], object]
    """An API key or a JWT, or a function that is asked for one before each call."""
    token_file: StrPath
    """A file that holds the token, and is read before each call."""
    tls: bool
    """Uses TLS, with the system's roots. `ca` and `cert` imply it."""
    ca: StrPath
    """The PEM file of the authority that signed the daemon's certificate."""
    cert: StrPath
    """The PEM file of a client certificate."""
    key: StrPath
    """The PEM file of that certificate's key."""
    plaintext: bool
    """Permits a token to go without TLS to an address that is not loopback."""


class Access:
    """Credentials, settled for a list of addresses."""

    def __init__(self, given: Credentials, addresses: Sequence[str]) -> None:
        if unknown := given.keys() - Credentials.__optional_keys__:
            raise TypeError(f"there is no credential named {min(unknown)}")
        ca = given.get("ca", os.getenv("KEDI_CA"))
        cert = given.get("cert", os.getenv("KEDI_CERT"))
        key = given.get("key", os.getenv("KEDI_KEY"))
        if bool(cert) != bool(key):
            raise ValueError("a client certificate and its key go together")
        self.tls = None
        if _flag(given.get("tls"), "KEDI_TLS") or ca or cert:
            pems = (Path(path).read_bytes() if path else None for path in (ca, key, cert))
            self.tls = grpc.ssl_channel_credentials(*pems)

        self._token = _token_source(given)
        exposed = [address for address in addresses if not is_loopback(address) and not self.tls]
        if self._token and exposed and not _flag(given.get("plaintext"), "KEDI_PLAINTEXT"):
            raise ValueError(
                f"a token would go to {exposed[0]} in clear: "
                "set KEDI_TLS or KEDI_CA, or else KEDI_PLAINTEXT"
            )

    async def headers(self) -> dict[str, str]:
        if not self._token:
            return {}
        try:
            token = await _loops.call(self._token) if callable(self._token) else self._token
        except _loops.CallbackError as failed:
            raise _unusable(str(failed)) from failed.error
        # The transport's own complaint would quote the token.
        word = isinstance(token, str) and re.fullmatch(r"\ufeff?\s*([!-~]+)\s*", token)
        if not word:
            raise _unusable("it is empty, or is not one word of ASCII")
        return {"authorization": f"Bearer {word[1]}"}


def _unusable(why: str) -> Exception:
    return _errors.local(grpc.StatusCode.UNAUTHENTICATED, f"the token cannot be used: {why}")


def _token_source(given: Credentials) -> str | Callable[[], object] | None:
    token, file = given.get("token"), given.get("token_file")
    if token is None and file is None:
        token, file = os.getenv("KEDI_TOKEN"), os.getenv("KEDI_TOKEN_FILE")
    if token and file:
        raise ValueError("give a token or a token file, not both")
    return (lambda: Path(file).read_text("utf-8")) if file else token


def _flag(given: bool | None, variable: str) -> bool:
    if given is not None:
        return given
    text = (os.getenv(variable) or "false").lower()
    if text not in ("1", "true", "yes", "on", "0", "false", "no", "off"):
        raise ValueError(f"{variable} must be true or false, not {text!r}")
    return text in ("1", "true", "yes", "on")


def is_loopback(address: str) -> bool:
    host = re.sub(r":\d+$", "", address).strip("[]")
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
