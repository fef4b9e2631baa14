import asyncio
import threading
from typing import Annotated

import pytest
from harness import PATIENCE, answers, calls, replies, until

import kedid as kedi
from kedid import ApprovalDecision, ApprovalPolicy

PAYMENT = (
    calls("pay", cents=900),
    answers("paid 900", outcome="in full"),
    answers("paid 5", outcome="in part"),
    answers(outcome="denied"),
)


def pay(cents: Annotated[int, kedi.Constraints(ge=1)]) -> str:
    """Pay a supplier."""
    return f"paid {cents}"


@kedi.query(tools=[pay])
def settle() -> str:
    """kedi
    > use: pay
    >> The outcome is [outcome].
    = `outcome`
    """


def learner(asked):
    def approve(request):
        asked.append(request)
        return ApprovalDecision.edit({"cents": 5 if request.refusals else 0})

    return approve


@replies(*PAYMENT)
@pytest.mark.parametrize("ephemeral", [False, True])
def test_an_approver_learns_why_its_edit_was_refused(ephemeral):
    asked = []
    with kedi.context(approval=learner(asked), subject="ada", ephemeral=ephemeral):
        assert settle() == "in part"
    first, second = asked
    assert (first.tool_name, first.arguments, first.risk) == ("pay", {"cents": 900}, "mutating")
    assert (first.description, first.subject) == ("Pay a supplier.", "ada")
    assert second.refusals[0].edit == '{"cents":0}'
    assert "at least 1" in second.refusals[0].reason


@replies(*PAYMENT)
@pytest.mark.parametrize(
    ("approver", "cause"),
    [
        (lambda _: 1 / 0, ZeroDivisionError),
        (lambda _: True, TypeError),
        (lambda _: ApprovalDecision.edit({"cents": 0}), ValueError),
    ],
)
@pytest.mark.parametrize("ephemeral", [False, True])
def test_an_approver_that_fails_cancels_the_run(approver, cause, ephemeral):
    with (
        kedi.context(approval=approver, ephemeral=ephemeral),
        pytest.raises(kedi.RunCancelledError, match="approver of pay") as caught,
    ):
        settle()
    assert isinstance(caught.value.__cause__, cause)


@replies(*PAYMENT)
def test_with_nobody_to_ask_a_call_is_denied():
    with kedi.context(approval="allow", ceiling=kedi.Ceiling(mutating="ask")):
        assert settle() == "denied"
        with kedi.context(approver=lambda _: ApprovalDecision.allow()):
            assert settle() == "in full"
    with kedi.context(approval="ask", ephemeral=True):
        assert settle() == "denied"


@replies(*PAYMENT)
def test_a_reviewer_decides_the_runs_of_others(client):
    asked = []
    with (
        client.review(learner(asked), subject="reviewed", decider="grace"),
        kedi.context(approval="ask", subject="reviewed"),
    ):
        assert settle() == "in part"
    (record,) = client.list_approvals(subject="reviewed", closed=True)
    assert (record.decider, record.edited_arguments, len(asked)) == ("grace", '{"cents":5}', 2)


@replies(*PAYMENT)
def test_the_first_decision_wins(client):
    entered, withdrawn = threading.Event(), threading.Event()

    async def dither(_):
        entered.set()
        try:
            await asyncio.Event().wait()
        finally:
            withdrawn.set()

    with kedi.context(approval="ask"):
        run = client.start(settle)
    (pending,) = until(lambda: list(client.list_approvals(run=run)))
    with client.review(dither, run=run):
        assert entered.wait(PATIENCE)
        with pytest.raises(kedi.InvalidArgumentsError, match="at least 1"):
            client.decide(pending.name, ApprovalDecision.edit({"cents": 0}))
        client.decide(pending.name, ApprovalDecision.allow("fine"), decider="grace")
        assert withdrawn.wait(PATIENCE)
    with pytest.raises(kedi.DecidedError) as caught:
        client.decide(pending.name, ApprovalDecision.deny())
    assert (caught.value.approval.decider, caught.value.approval.reason) == ("grace", "fine")
    assert client.attach(run, settle) == "in full"


@replies(*PAYMENT)
def test_a_reviewer_that_fails_leaves_the_request_pending(client):
    with kedi.context(approval="ask"):
        run = client.start(settle)
    with pytest.raises(ZeroDivisionError), client.review(lambda _: 1 / 0, run=run) as review:
        review.wait()
    assert len(list(client.list_approvals(run=run))) == 1


@replies(
    calls("pay", "Pay promptly.", cents=900),
    calls("burn", "paid 900"),
    answers("paid 900", outcome="only paid"),
)
@pytest.mark.parametrize(
    "policy", [ApprovalPolicy.allow(), ApprovalPolicy.dynamic(lambda _: ApprovalDecision.allow())]
)
@pytest.mark.parametrize("agent", ["deny", lambda _: ApprovalDecision.deny()])
def test_a_capabilitys_policy_covers_its_own_tools_alone(policy, agent):
    def burn():
        pytest.fail("it was not allowed")

    inner = kedi.Capability(name="till", instructions="Pay promptly.", tools=[pay])
    outer = kedi.Capability(name="accounts", capabilities=[inner], approval=policy)

    @kedi.query(env={"books": outer}, tools=[burn], approval=agent)
    def close() -> str:
        """kedi
        > use: books
        > use: burn
        >> The outcome is [outcome].
        = `outcome`
        """

    assert close() == "only paid"


@replies(
    calls("pay", "You are the clerk.", cents=900),
    answers("paid 5", task_summary="Paid.", final_result="in part"),
    calls("delegate_task", "The outcome", subagent="clerk", task="Pay."),
    answers("in part", outcome="in part"),
)
def test_a_subagents_call_is_put_to_its_owner_and_its_parent():
    seen = []

    def parent(request):
        seen.append(request.arguments["cents"])
        return ApprovalDecision.allow()

    trim = ApprovalPolicy.dynamic(lambda _: ApprovalDecision.edit({"cents": 5}))
    till = kedi.Capability(name="till", tools=[pay], approval=trim)
    clerk = kedi.Profile(
        "clerk", description="Pays.", system="You are the clerk.", capabilities=[till], output=str
    )

    @kedi.query(env={"desk": kedi.Capability(name="desk", subagents={"clerk": clerk})})
    def delegate() -> str:
        """kedi
        > use: desk
        >> The outcome is [outcome].
        = `outcome`
        """

    with kedi.context(approval=parent):
        assert delegate() == "in part"
    assert seen == [900, 5]


@replies(*PAYMENT)
def test_a_tools_handler_does_not_answer_for_a_ceiling():
    lenient = ApprovalPolicy.dynamic(lambda _: ApprovalDecision.allow())

    @kedi.query(tools=[kedi.ToolSpec(pay, approval=lenient)])
    def spend() -> str:
        """kedi
        > use: pay
        >> The outcome is [outcome].
        = `outcome`
        """

    with kedi.context(approver=lambda _: ApprovalDecision.deny()):
        assert spend() == "in full"
        with kedi.context(ceiling=kedi.Ceiling(mutating="ask")):
            assert spend() == "denied"


@replies(calls("pay", "Be brief.", cents=900), answers("paid 5", outcome="in part"))
def test_hooks_edit_and_observe(client):
    seen = []

    @kedi.query
    def suffix() -> str:
        """kedi
        = Be brief.
        """

    async def trim(event):
        return kedi.PreToolUseDecision.edit({**event.arguments, "cents": 5})

    hooks = kedi.HookSettings(
        user_prompt_submit=lambda e: kedi.UserPromptSubmitDecision.edit(e.content + suffix()),
        pre_tool_use=trim,
    )
    with (
        kedi.context(hooks=hooks, approval="allow"),
        kedi.context(hooks={"post_tool_use": seen.append}),
    ):
        assert settle() == "in part"
    assert [(e.tool_name, e.arguments, e.result) for e in seen] == [("pay", {"cents": 5}, "paid 5")]


@replies(*PAYMENT)
def test_a_stored_program_is_served_by_its_caller(client):
    seen = []
    with kedi.context(hooks={"post_tool_use": seen.append}):
        client.create_program("books", [globals()["settle"]])

        @kedi.bind(stored="books", tools=[pay], approval=learner([]))
        def settle() -> str: ...

        assert settle() == "in part"
    assert [event.result for event in seen] == ["paid 5"]


@replies(*PAYMENT)
def test_a_hook_denies_or_fails():
    deny = {"user_prompt_submit": lambda _: kedi.UserPromptSubmitDecision.deny("not today")}
    with kedi.context(hooks=deny), pytest.raises(kedi.DeniedError, match="not today"):
        settle()
    with (
        kedi.context(hooks={"pre_tool_use": lambda _: False}),
        pytest.raises(kedi.KediExecutionError, match="returns None or") as caught,
    ):
        settle()
    assert isinstance(caught.value.__cause__, TypeError)
