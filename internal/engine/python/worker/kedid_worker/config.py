"""What the daemon tells a zygote as it starts."""

from typing import TypedDict


class Config(TypedDict):
    """The twin of zygoteConfig in launch.go. A limit of zero is no limit."""

    sources: dict[str, str]
    main: str
    folder: str
    seccomp: str | None  # a BPF program in base64; None means no sandbox
    cpu: int
    memory: int
