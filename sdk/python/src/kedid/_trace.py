"""W3C trace context, which travels if OpenTelemetry is installed."""

import importlib.util
from collections.abc import Mapping

_INSTALLED = all(map(importlib.util.find_spec, ("opentelemetry", "opentelemetry.trace")))
if _INSTALLED:
    from opentelemetry import context
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator


def headers() -> dict[str, str]:
    """Return the headers that name the current span, if there is one."""
    carrier: dict[str, str] = {}
    if _INSTALLED:
        TraceContextTextMapPropagator().inject(carrier)
    return carrier


def join(carrier: Mapping[str, str]) -> None:
    """Make the current task's new spans children of the one that carrier names."""
    if _INSTALLED and carrier:
        context.attach(
            TraceContextTextMapPropagator().extract(dict(carrier), context.get_current())
        )
