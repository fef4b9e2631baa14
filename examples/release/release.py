"""Reviews a release, and publishes it if it is sound and you agree."""

# A query has no body.
# mypy: disable-error-code="empty-body"

import json
import sys
from pathlib import Path
from typing import Annotated, Literal

import kedid as kedi

Version = Annotated[str, kedi.Constraints(pattern=r"^[0-9]+\.[0-9]+\.[0-9]+$")]


@kedi.type
class Verdict:
    outcome: Literal["published", "held"]
    reasons: Annotated[list[str], kedi.Constraints(min_length=1)]


@kedi.tool(risk="read_only")
def read_changes(version: Version) -> str:
    """Read what the changelog says of a version."""
    changelog = Path(__file__).with_name("changes.txt").read_text("utf-8")
    for section in changelog.split("\n\n"):
        if section.partition("\n")[0] == version:
            return section
    raise LookupError(f"the changelog has no version {version}")


@kedi.tool(always_ask=True)
def publish(version: Version) -> str:
    """Make a version available to customers. This cannot be undone."""
    print(f"publishing {version}")  # Your own release step goes here.
    return f"{version} is published"


changes = kedi.Capability(
    name="changes",
    identity="release.changes",
    instructions="Begin with the changelog. A change that breaks users needs a new major version.",
    tools=[read_changes],
)

# The model sees only the descriptions of these two, until it loads them.
tracker = kedi.Capability(
    name="tracker",
    identity="release.tracker",
    description="Look up the open issues of a version.",
    instructions="An open blocker holds a release. Mention any other issue in your reasons.",
    mcp_servers=[kedi.McpServerSpec(name="tracker")],
    # Every MCP tool counts as mutating. This opens the tracker's, and no others.
    approval=kedi.ApprovalPolicy.allow(),
    defer=True,
)
publishing = kedi.Capability(
    name="publishing",
    identity="release.publishing",
    description="Publish a version that has passed its review.",
    instructions="Publish once. If that is denied, the release is held.",
    tools=[publish],
    approval=kedi.ApprovalPolicy.ask(),
    defer=True,
)


def confirm(request: kedi.ApprovalRequest) -> kedi.ApprovalDecision:
    # JSON shows any control character in the model's arguments as an escape.
    print(f"{request.tool_name} {json.dumps(dict(request.arguments))}? [y/N]", flush=True)
    if sys.stdin.readline().strip().lower() in ("y", "yes"):
        return kedi.ApprovalDecision.allow()
    return kedi.ApprovalDecision.deny("the release manager said no")


@kedi.query(
    env={"changes": changes, "tracker": tracker, "publishing": publishing},
    approval="deny",
    approver=confirm,
)
def review(version: Version) -> Verdict:
    """kedi
    > use: changes
    > use: tracker
    > use: publishing
    >> Review release <version>, and publish it if it is sound. The verdict is [verdict: Verdict].
    = `verdict`
    """


def main(version: str) -> int | str:
    try:
        verdict = review(version)
    except kedi.KediExecutionError as error:
        return str(error)
    print(f"{verdict.outcome}: {json.dumps(verdict.reasons)}")
    return 0 if verdict.outcome == "published" else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else "usage: release.py VERSION")
