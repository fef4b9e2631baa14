# Generated from proto/kedi/v1 by `make generate`. Do not edit.
# mypy: ignore-errors
# ruff: noqa
# fmt: off
import datetime

from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Risk(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    RISK_UNSPECIFIED: _ClassVar[Risk]
    RISK_READ_ONLY: _ClassVar[Risk]
    RISK_MUTATING: _ClassVar[Risk]
    RISK_SENSITIVE: _ClassVar[Risk]

class Policy(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    POLICY_UNSPECIFIED: _ClassVar[Policy]
    POLICY_DENY: _ClassVar[Policy]
    POLICY_ASK: _ClassVar[Policy]
    POLICY_ALLOW: _ClassVar[Policy]

class HookPoint(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    HOOK_POINT_UNSPECIFIED: _ClassVar[HookPoint]
    HOOK_POINT_USER_PROMPT_SUBMIT: _ClassVar[HookPoint]
    HOOK_POINT_PRE_TOOL_USE: _ClassVar[HookPoint]
    HOOK_POINT_POST_TOOL_USE: _ClassVar[HookPoint]
    HOOK_POINT_POST_TOOL_USE_FAILURE: _ClassVar[HookPoint]
    HOOK_POINT_POST_TOOL_RESULT_FAILURE: _ClassVar[HookPoint]
RISK_UNSPECIFIED: Risk
RISK_READ_ONLY: Risk
RISK_MUTATING: Risk
RISK_SENSITIVE: Risk
POLICY_UNSPECIFIED: Policy
POLICY_DENY: Policy
POLICY_ASK: Policy
POLICY_ALLOW: Policy
HOOK_POINT_UNSPECIFIED: HookPoint
HOOK_POINT_USER_PROMPT_SUBMIT: HookPoint
HOOK_POINT_PRE_TOOL_USE: HookPoint
HOOK_POINT_POST_TOOL_USE: HookPoint
HOOK_POINT_POST_TOOL_USE_FAILURE: HookPoint
HOOK_POINT_POST_TOOL_RESULT_FAILURE: HookPoint

class Ceiling(_message.Message):
    __slots__ = ("mutating", "sensitive", "tools")
    class ToolsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Policy
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Policy, str]] = ...) -> None: ...
    MUTATING_FIELD_NUMBER: _ClassVar[int]
    SENSITIVE_FIELD_NUMBER: _ClassVar[int]
    TOOLS_FIELD_NUMBER: _ClassVar[int]
    mutating: Policy
    sensitive: Policy
    tools: _containers.ScalarMap[str, Policy]
    def __init__(self, mutating: _Optional[_Union[Policy, str]] = ..., sensitive: _Optional[_Union[Policy, str]] = ..., tools: _Optional[_Mapping[str, Policy]] = ...) -> None: ...

class ApprovalRequest(_message.Message):
    __slots__ = ("id", "tool_call_id", "tool", "description", "arguments", "risk", "model_reason", "agent", "parameters_schema", "edit_error", "expire_time", "run", "subject", "labels", "name", "rules", "toolset", "mcp_server", "caller")
    class LabelsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    ID_FIELD_NUMBER: _ClassVar[int]
    TOOL_CALL_ID_FIELD_NUMBER: _ClassVar[int]
    TOOL_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_FIELD_NUMBER: _ClassVar[int]
    RISK_FIELD_NUMBER: _ClassVar[int]
    MODEL_REASON_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    PARAMETERS_SCHEMA_FIELD_NUMBER: _ClassVar[int]
    EDIT_ERROR_FIELD_NUMBER: _ClassVar[int]
    EXPIRE_TIME_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    RULES_FIELD_NUMBER: _ClassVar[int]
    TOOLSET_FIELD_NUMBER: _ClassVar[int]
    MCP_SERVER_FIELD_NUMBER: _ClassVar[int]
    CALLER_FIELD_NUMBER: _ClassVar[int]
    id: str
    tool_call_id: str
    tool: str
    description: str
    arguments: str
    risk: Risk
    model_reason: str
    agent: str
    parameters_schema: str
    edit_error: str
    expire_time: _timestamp_pb2.Timestamp
    run: str
    subject: str
    labels: _containers.ScalarMap[str, str]
    name: str
    rules: _containers.RepeatedCompositeFieldContainer[Rule]
    toolset: str
    mcp_server: str
    caller: str
    def __init__(self, id: _Optional[str] = ..., tool_call_id: _Optional[str] = ..., tool: _Optional[str] = ..., description: _Optional[str] = ..., arguments: _Optional[str] = ..., risk: _Optional[_Union[Risk, str]] = ..., model_reason: _Optional[str] = ..., agent: _Optional[str] = ..., parameters_schema: _Optional[str] = ..., edit_error: _Optional[str] = ..., expire_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., run: _Optional[str] = ..., subject: _Optional[str] = ..., labels: _Optional[_Mapping[str, str]] = ..., name: _Optional[str] = ..., rules: _Optional[_Iterable[_Union[Rule, _Mapping]]] = ..., toolset: _Optional[str] = ..., mcp_server: _Optional[str] = ..., caller: _Optional[str] = ...) -> None: ...

class Rule(_message.Message):
    __slots__ = ("name", "description", "verdict", "problem")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    PROBLEM_FIELD_NUMBER: _ClassVar[int]
    name: str
    description: str
    verdict: Policy
    problem: str
    def __init__(self, name: _Optional[str] = ..., description: _Optional[str] = ..., verdict: _Optional[_Union[Policy, str]] = ..., problem: _Optional[str] = ...) -> None: ...

class ApprovalDecision(_message.Message):
    __slots__ = ("id", "action", "arguments", "reason", "decider")
    class Action(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        ACTION_UNSPECIFIED: _ClassVar[ApprovalDecision.Action]
        ACTION_DENY: _ClassVar[ApprovalDecision.Action]
        ACTION_ALLOW: _ClassVar[ApprovalDecision.Action]
        ACTION_EDIT: _ClassVar[ApprovalDecision.Action]
    ACTION_UNSPECIFIED: ApprovalDecision.Action
    ACTION_DENY: ApprovalDecision.Action
    ACTION_ALLOW: ApprovalDecision.Action
    ACTION_EDIT: ApprovalDecision.Action
    ID_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    DECIDER_FIELD_NUMBER: _ClassVar[int]
    id: str
    action: ApprovalDecision.Action
    arguments: str
    reason: str
    decider: str
    def __init__(self, id: _Optional[str] = ..., action: _Optional[_Union[ApprovalDecision.Action, str]] = ..., arguments: _Optional[str] = ..., reason: _Optional[str] = ..., decider: _Optional[str] = ...) -> None: ...

class Approval(_message.Message):
    __slots__ = ("name", "state", "request", "create_time", "decide_time", "decider", "reason", "edited_arguments")
    class State(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        STATE_UNSPECIFIED: _ClassVar[Approval.State]
        STATE_PENDING: _ClassVar[Approval.State]
        STATE_ALLOWED: _ClassVar[Approval.State]
        STATE_EDITED: _ClassVar[Approval.State]
        STATE_DENIED: _ClassVar[Approval.State]
        STATE_EXPIRED: _ClassVar[Approval.State]
        STATE_WITHDRAWN: _ClassVar[Approval.State]
        STATE_FORBIDDEN: _ClassVar[Approval.State]
    STATE_UNSPECIFIED: Approval.State
    STATE_PENDING: Approval.State
    STATE_ALLOWED: Approval.State
    STATE_EDITED: Approval.State
    STATE_DENIED: Approval.State
    STATE_EXPIRED: Approval.State
    STATE_WITHDRAWN: Approval.State
    STATE_FORBIDDEN: Approval.State
    NAME_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    CREATE_TIME_FIELD_NUMBER: _ClassVar[int]
    DECIDE_TIME_FIELD_NUMBER: _ClassVar[int]
    DECIDER_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    EDITED_ARGUMENTS_FIELD_NUMBER: _ClassVar[int]
    name: str
    state: Approval.State
    request: ApprovalRequest
    create_time: _timestamp_pb2.Timestamp
    decide_time: _timestamp_pb2.Timestamp
    decider: str
    reason: str
    edited_arguments: str
    def __init__(self, name: _Optional[str] = ..., state: _Optional[_Union[Approval.State, str]] = ..., request: _Optional[_Union[ApprovalRequest, _Mapping]] = ..., create_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., decide_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., decider: _Optional[str] = ..., reason: _Optional[str] = ..., edited_arguments: _Optional[str] = ...) -> None: ...

class Position(_message.Message):
    __slots__ = ("file", "line", "column")
    FILE_FIELD_NUMBER: _ClassVar[int]
    LINE_FIELD_NUMBER: _ClassVar[int]
    COLUMN_FIELD_NUMBER: _ClassVar[int]
    file: str
    line: int
    column: int
    def __init__(self, file: _Optional[str] = ..., line: _Optional[int] = ..., column: _Optional[int] = ...) -> None: ...

class Diagnostic(_message.Message):
    __slots__ = ("position", "code", "message", "source_line", "severity", "rendered")
    class Severity(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        SEVERITY_UNSPECIFIED: _ClassVar[Diagnostic.Severity]
        SEVERITY_ERROR: _ClassVar[Diagnostic.Severity]
        SEVERITY_WARNING: _ClassVar[Diagnostic.Severity]
    SEVERITY_UNSPECIFIED: Diagnostic.Severity
    SEVERITY_ERROR: Diagnostic.Severity
    SEVERITY_WARNING: Diagnostic.Severity
    POSITION_FIELD_NUMBER: _ClassVar[int]
    CODE_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    SOURCE_LINE_FIELD_NUMBER: _ClassVar[int]
    SEVERITY_FIELD_NUMBER: _ClassVar[int]
    RENDERED_FIELD_NUMBER: _ClassVar[int]
    position: Position
    code: str
    message: str
    source_line: str
    severity: Diagnostic.Severity
    rendered: str
    def __init__(self, position: _Optional[_Union[Position, _Mapping]] = ..., code: _Optional[str] = ..., message: _Optional[str] = ..., source_line: _Optional[str] = ..., severity: _Optional[_Union[Diagnostic.Severity, str]] = ..., rendered: _Optional[str] = ...) -> None: ...

class Failure(_message.Message):
    __slots__ = ("code", "reason", "message", "position", "source_line", "stack", "classes", "limit", "diagnostics", "usage", "truncated", "retry_delay")
    CODE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    SOURCE_LINE_FIELD_NUMBER: _ClassVar[int]
    STACK_FIELD_NUMBER: _ClassVar[int]
    CLASSES_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    DIAGNOSTICS_FIELD_NUMBER: _ClassVar[int]
    USAGE_FIELD_NUMBER: _ClassVar[int]
    TRUNCATED_FIELD_NUMBER: _ClassVar[int]
    RETRY_DELAY_FIELD_NUMBER: _ClassVar[int]
    code: int
    reason: str
    message: str
    position: Position
    source_line: str
    stack: _containers.RepeatedCompositeFieldContainer[Frame]
    classes: _containers.RepeatedScalarFieldContainer[str]
    limit: str
    diagnostics: _containers.RepeatedCompositeFieldContainer[Diagnostic]
    usage: Usage
    truncated: bool
    retry_delay: _duration_pb2.Duration
    def __init__(self, code: _Optional[int] = ..., reason: _Optional[str] = ..., message: _Optional[str] = ..., position: _Optional[_Union[Position, _Mapping]] = ..., source_line: _Optional[str] = ..., stack: _Optional[_Iterable[_Union[Frame, _Mapping]]] = ..., classes: _Optional[_Iterable[str]] = ..., limit: _Optional[str] = ..., diagnostics: _Optional[_Iterable[_Union[Diagnostic, _Mapping]]] = ..., usage: _Optional[_Union[Usage, _Mapping]] = ..., truncated: _Optional[bool] = ..., retry_delay: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class Frame(_message.Message):
    __slots__ = ("procedure", "caller")
    PROCEDURE_FIELD_NUMBER: _ClassVar[int]
    CALLER_FIELD_NUMBER: _ClassVar[int]
    procedure: str
    caller: Position
    def __init__(self, procedure: _Optional[str] = ..., caller: _Optional[_Union[Position, _Mapping]] = ...) -> None: ...

class Usage(_message.Message):
    __slots__ = ("requests", "input_tokens", "cached_tokens", "output_tokens")
    REQUESTS_FIELD_NUMBER: _ClassVar[int]
    INPUT_TOKENS_FIELD_NUMBER: _ClassVar[int]
    CACHED_TOKENS_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_TOKENS_FIELD_NUMBER: _ClassVar[int]
    requests: int
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    def __init__(self, requests: _Optional[int] = ..., input_tokens: _Optional[int] = ..., cached_tokens: _Optional[int] = ..., output_tokens: _Optional[int] = ...) -> None: ...

class ReviewRequest(_message.Message):
    __slots__ = ("start", "decide")
    START_FIELD_NUMBER: _ClassVar[int]
    DECIDE_FIELD_NUMBER: _ClassVar[int]
    start: ReviewStart
    decide: DecideApprovalRequest
    def __init__(self, start: _Optional[_Union[ReviewStart, _Mapping]] = ..., decide: _Optional[_Union[DecideApprovalRequest, _Mapping]] = ...) -> None: ...

class ReviewStart(_message.Message):
    __slots__ = ("run", "subject", "labels")
    class LabelsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    RUN_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    run: str
    subject: str
    labels: _containers.ScalarMap[str, str]
    def __init__(self, run: _Optional[str] = ..., subject: _Optional[str] = ..., labels: _Optional[_Mapping[str, str]] = ...) -> None: ...

class ReviewResponse(_message.Message):
    __slots__ = ("pending", "closed", "caught_up", "outcome")
    PENDING_FIELD_NUMBER: _ClassVar[int]
    CLOSED_FIELD_NUMBER: _ClassVar[int]
    CAUGHT_UP_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    pending: Approval
    closed: Approval
    caught_up: CaughtUp
    outcome: DecisionOutcome
    def __init__(self, pending: _Optional[_Union[Approval, _Mapping]] = ..., closed: _Optional[_Union[Approval, _Mapping]] = ..., caught_up: _Optional[_Union[CaughtUp, _Mapping]] = ..., outcome: _Optional[_Union[DecisionOutcome, _Mapping]] = ...) -> None: ...

class CaughtUp(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class DecisionOutcome(_message.Message):
    __slots__ = ("name", "approval", "refusal")
    NAME_FIELD_NUMBER: _ClassVar[int]
    APPROVAL_FIELD_NUMBER: _ClassVar[int]
    REFUSAL_FIELD_NUMBER: _ClassVar[int]
    name: str
    approval: Approval
    refusal: Failure
    def __init__(self, name: _Optional[str] = ..., approval: _Optional[_Union[Approval, _Mapping]] = ..., refusal: _Optional[_Union[Failure, _Mapping]] = ...) -> None: ...

class GetApprovalRequest(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class ListApprovalsRequest(_message.Message):
    __slots__ = ("page_size", "page_token", "run", "subject", "labels", "show_closed", "closed_since", "closed_before")
    class LabelsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    SHOW_CLOSED_FIELD_NUMBER: _ClassVar[int]
    CLOSED_SINCE_FIELD_NUMBER: _ClassVar[int]
    CLOSED_BEFORE_FIELD_NUMBER: _ClassVar[int]
    page_size: int
    page_token: str
    run: str
    subject: str
    labels: _containers.ScalarMap[str, str]
    show_closed: bool
    closed_since: _timestamp_pb2.Timestamp
    closed_before: _timestamp_pb2.Timestamp
    def __init__(self, page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., run: _Optional[str] = ..., subject: _Optional[str] = ..., labels: _Optional[_Mapping[str, str]] = ..., show_closed: _Optional[bool] = ..., closed_since: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., closed_before: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class ListApprovalsResponse(_message.Message):
    __slots__ = ("approvals", "next_page_token")
    APPROVALS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    approvals: _containers.RepeatedCompositeFieldContainer[Approval]
    next_page_token: str
    def __init__(self, approvals: _Optional[_Iterable[_Union[Approval, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class DecideApprovalRequest(_message.Message):
    __slots__ = ("name", "action", "arguments", "reason", "decider")
    NAME_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    DECIDER_FIELD_NUMBER: _ClassVar[int]
    name: str
    action: ApprovalDecision.Action
    arguments: str
    reason: str
    decider: str
    def __init__(self, name: _Optional[str] = ..., action: _Optional[_Union[ApprovalDecision.Action, str]] = ..., arguments: _Optional[str] = ..., reason: _Optional[str] = ..., decider: _Optional[str] = ...) -> None: ...

class Hook(_message.Message):
    __slots__ = ("name", "point", "timeout")
    NAME_FIELD_NUMBER: _ClassVar[int]
    POINT_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    name: str
    point: HookPoint
    timeout: _duration_pb2.Duration
    def __init__(self, name: _Optional[str] = ..., point: _Optional[_Union[HookPoint, str]] = ..., timeout: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class HookRequest(_message.Message):
    __slots__ = ("id", "hook", "point", "timeout", "run", "subject", "labels", "call_id", "parent_call_id", "sequence", "agent", "profile", "adapter", "content", "tool", "tool_call_id", "origin", "description", "arguments", "result", "error_class", "error_message", "duration", "attempt", "failure_stage")
    class LabelsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    ID_FIELD_NUMBER: _ClassVar[int]
    HOOK_FIELD_NUMBER: _ClassVar[int]
    POINT_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    CALL_ID_FIELD_NUMBER: _ClassVar[int]
    PARENT_CALL_ID_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    PROFILE_FIELD_NUMBER: _ClassVar[int]
    ADAPTER_FIELD_NUMBER: _ClassVar[int]
    CONTENT_FIELD_NUMBER: _ClassVar[int]
    TOOL_FIELD_NUMBER: _ClassVar[int]
    TOOL_CALL_ID_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    ERROR_CLASS_FIELD_NUMBER: _ClassVar[int]
    ERROR_MESSAGE_FIELD_NUMBER: _ClassVar[int]
    DURATION_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    FAILURE_STAGE_FIELD_NUMBER: _ClassVar[int]
    id: str
    hook: str
    point: HookPoint
    timeout: _duration_pb2.Duration
    run: str
    subject: str
    labels: _containers.ScalarMap[str, str]
    call_id: str
    parent_call_id: str
    sequence: int
    agent: str
    profile: str
    adapter: str
    content: str
    tool: str
    tool_call_id: str
    origin: str
    description: str
    arguments: str
    result: str
    error_class: str
    error_message: str
    duration: _duration_pb2.Duration
    attempt: int
    failure_stage: str
    def __init__(self, id: _Optional[str] = ..., hook: _Optional[str] = ..., point: _Optional[_Union[HookPoint, str]] = ..., timeout: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., run: _Optional[str] = ..., subject: _Optional[str] = ..., labels: _Optional[_Mapping[str, str]] = ..., call_id: _Optional[str] = ..., parent_call_id: _Optional[str] = ..., sequence: _Optional[int] = ..., agent: _Optional[str] = ..., profile: _Optional[str] = ..., adapter: _Optional[str] = ..., content: _Optional[str] = ..., tool: _Optional[str] = ..., tool_call_id: _Optional[str] = ..., origin: _Optional[str] = ..., description: _Optional[str] = ..., arguments: _Optional[str] = ..., result: _Optional[str] = ..., error_class: _Optional[str] = ..., error_message: _Optional[str] = ..., duration: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., attempt: _Optional[int] = ..., failure_stage: _Optional[str] = ...) -> None: ...

class HookDecision(_message.Message):
    __slots__ = ("id", "action", "content", "arguments", "reason")
    class Action(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        ACTION_UNSPECIFIED: _ClassVar[HookDecision.Action]
        ACTION_CONTINUE: _ClassVar[HookDecision.Action]
        ACTION_EDIT: _ClassVar[HookDecision.Action]
        ACTION_DENY: _ClassVar[HookDecision.Action]
        ACTION_FAIL: _ClassVar[HookDecision.Action]
    ACTION_UNSPECIFIED: HookDecision.Action
    ACTION_CONTINUE: HookDecision.Action
    ACTION_EDIT: HookDecision.Action
    ACTION_DENY: HookDecision.Action
    ACTION_FAIL: HookDecision.Action
    ID_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    CONTENT_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    id: str
    action: HookDecision.Action
    content: str
    arguments: str
    reason: str
    def __init__(self, id: _Optional[str] = ..., action: _Optional[_Union[HookDecision.Action, str]] = ..., content: _Optional[str] = ..., arguments: _Optional[str] = ..., reason: _Optional[str] = ...) -> None: ...

class Type(_message.Message):
    __slots__ = ("name", "description", "fields", "alias", "constraints", "json_schema", "inject", "message")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    ALIAS_FIELD_NUMBER: _ClassVar[int]
    CONSTRAINTS_FIELD_NUMBER: _ClassVar[int]
    JSON_SCHEMA_FIELD_NUMBER: _ClassVar[int]
    INJECT_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    name: str
    description: str
    fields: _containers.RepeatedCompositeFieldContainer[Field]
    alias: str
    constraints: Constraints
    json_schema: str
    inject: bool
    message: MessageType
    def __init__(self, name: _Optional[str] = ..., description: _Optional[str] = ..., fields: _Optional[_Iterable[_Union[Field, _Mapping]]] = ..., alias: _Optional[str] = ..., constraints: _Optional[_Union[Constraints, _Mapping]] = ..., json_schema: _Optional[str] = ..., inject: _Optional[bool] = ..., message: _Optional[_Union[MessageType, _Mapping]] = ...) -> None: ...

class MessageType(_message.Message):
    __slots__ = ("full_name", "file_descriptor_set")
    FULL_NAME_FIELD_NUMBER: _ClassVar[int]
    FILE_DESCRIPTOR_SET_FIELD_NUMBER: _ClassVar[int]
    full_name: str
    file_descriptor_set: bytes
    def __init__(self, full_name: _Optional[str] = ..., file_descriptor_set: _Optional[bytes] = ...) -> None: ...

class Field(_message.Message):
    __slots__ = ("name", "description", "type", "constraints", "default_value", "optional")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    CONSTRAINTS_FIELD_NUMBER: _ClassVar[int]
    DEFAULT_VALUE_FIELD_NUMBER: _ClassVar[int]
    OPTIONAL_FIELD_NUMBER: _ClassVar[int]
    name: str
    description: str
    type: str
    constraints: Constraints
    default_value: str
    optional: bool
    def __init__(self, name: _Optional[str] = ..., description: _Optional[str] = ..., type: _Optional[str] = ..., constraints: _Optional[_Union[Constraints, _Mapping]] = ..., default_value: _Optional[str] = ..., optional: _Optional[bool] = ...) -> None: ...

class Constraints(_message.Message):
    __slots__ = ("ge", "gt", "le", "lt", "multiple_of", "min_length", "max_length", "pattern", "strict", "allow_inf_nan", "max_digits", "decimal_places")
    GE_FIELD_NUMBER: _ClassVar[int]
    GT_FIELD_NUMBER: _ClassVar[int]
    LE_FIELD_NUMBER: _ClassVar[int]
    LT_FIELD_NUMBER: _ClassVar[int]
    MULTIPLE_OF_FIELD_NUMBER: _ClassVar[int]
    MIN_LENGTH_FIELD_NUMBER: _ClassVar[int]
    MAX_LENGTH_FIELD_NUMBER: _ClassVar[int]
    PATTERN_FIELD_NUMBER: _ClassVar[int]
    STRICT_FIELD_NUMBER: _ClassVar[int]
    ALLOW_INF_NAN_FIELD_NUMBER: _ClassVar[int]
    MAX_DIGITS_FIELD_NUMBER: _ClassVar[int]
    DECIMAL_PLACES_FIELD_NUMBER: _ClassVar[int]
    ge: str
    gt: str
    le: str
    lt: str
    multiple_of: str
    min_length: int
    max_length: int
    pattern: str
    strict: bool
    allow_inf_nan: bool
    max_digits: int
    decimal_places: int
    def __init__(self, ge: _Optional[str] = ..., gt: _Optional[str] = ..., le: _Optional[str] = ..., lt: _Optional[str] = ..., multiple_of: _Optional[str] = ..., min_length: _Optional[int] = ..., max_length: _Optional[int] = ..., pattern: _Optional[str] = ..., strict: _Optional[bool] = ..., allow_inf_nan: _Optional[bool] = ..., max_digits: _Optional[int] = ..., decimal_places: _Optional[int] = ...) -> None: ...

class Tool(_message.Message):
    __slots__ = ("name", "description", "parameters", "parameters_schema", "returns", "risk", "approval", "always_ask", "retries", "retry_on", "timeout", "idempotent", "sequential", "toolset", "parameters_type")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    PARAMETERS_FIELD_NUMBER: _ClassVar[int]
    PARAMETERS_SCHEMA_FIELD_NUMBER: _ClassVar[int]
    RETURNS_FIELD_NUMBER: _ClassVar[int]
    RISK_FIELD_NUMBER: _ClassVar[int]
    APPROVAL_FIELD_NUMBER: _ClassVar[int]
    ALWAYS_ASK_FIELD_NUMBER: _ClassVar[int]
    RETRIES_FIELD_NUMBER: _ClassVar[int]
    RETRY_ON_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    IDEMPOTENT_FIELD_NUMBER: _ClassVar[int]
    SEQUENTIAL_FIELD_NUMBER: _ClassVar[int]
    TOOLSET_FIELD_NUMBER: _ClassVar[int]
    PARAMETERS_TYPE_FIELD_NUMBER: _ClassVar[int]
    name: str
    description: str
    parameters: _containers.RepeatedCompositeFieldContainer[Field]
    parameters_schema: str
    returns: str
    risk: Risk
    approval: Policy
    always_ask: bool
    retries: int
    retry_on: RetryOn
    timeout: _duration_pb2.Duration
    idempotent: bool
    sequential: bool
    toolset: str
    parameters_type: str
    def __init__(self, name: _Optional[str] = ..., description: _Optional[str] = ..., parameters: _Optional[_Iterable[_Union[Field, _Mapping]]] = ..., parameters_schema: _Optional[str] = ..., returns: _Optional[str] = ..., risk: _Optional[_Union[Risk, str]] = ..., approval: _Optional[_Union[Policy, str]] = ..., always_ask: _Optional[bool] = ..., retries: _Optional[int] = ..., retry_on: _Optional[_Union[RetryOn, _Mapping]] = ..., timeout: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., idempotent: _Optional[bool] = ..., sequential: _Optional[bool] = ..., toolset: _Optional[str] = ..., parameters_type: _Optional[str] = ...) -> None: ...

class RetryOn(_message.Message):
    __slots__ = ("classes",)
    CLASSES_FIELD_NUMBER: _ClassVar[int]
    classes: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, classes: _Optional[_Iterable[str]] = ...) -> None: ...

class ToolCall(_message.Message):
    __slots__ = ("id", "attempt", "tool", "arguments", "risk", "timeout", "run", "subject", "labels", "toolset", "trace_context", "caller")
    class LabelsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class TraceContextEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    ID_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    TOOL_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_FIELD_NUMBER: _ClassVar[int]
    RISK_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    TOOLSET_FIELD_NUMBER: _ClassVar[int]
    TRACE_CONTEXT_FIELD_NUMBER: _ClassVar[int]
    CALLER_FIELD_NUMBER: _ClassVar[int]
    id: str
    attempt: int
    tool: str
    arguments: str
    risk: Risk
    timeout: _duration_pb2.Duration
    run: str
    subject: str
    labels: _containers.ScalarMap[str, str]
    toolset: str
    trace_context: _containers.ScalarMap[str, str]
    caller: str
    def __init__(self, id: _Optional[str] = ..., attempt: _Optional[int] = ..., tool: _Optional[str] = ..., arguments: _Optional[str] = ..., risk: _Optional[_Union[Risk, str]] = ..., timeout: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., run: _Optional[str] = ..., subject: _Optional[str] = ..., labels: _Optional[_Mapping[str, str]] = ..., toolset: _Optional[str] = ..., trace_context: _Optional[_Mapping[str, str]] = ..., caller: _Optional[str] = ...) -> None: ...

class ToolResult(_message.Message):
    __slots__ = ("id", "attempt", "value", "error")
    ID_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    id: str
    attempt: int
    value: str
    error: ToolError
    def __init__(self, id: _Optional[str] = ..., attempt: _Optional[int] = ..., value: _Optional[str] = ..., error: _Optional[_Union[ToolError, _Mapping]] = ...) -> None: ...

class ToolError(_message.Message):
    __slots__ = ("message", "class_name", "ancestors", "arguments_refused")
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    CLASS_NAME_FIELD_NUMBER: _ClassVar[int]
    ANCESTORS_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_REFUSED_FIELD_NUMBER: _ClassVar[int]
    message: str
    class_name: str
    ancestors: _containers.RepeatedScalarFieldContainer[str]
    arguments_refused: bool
    def __init__(self, message: _Optional[str] = ..., class_name: _Optional[str] = ..., ancestors: _Optional[_Iterable[str]] = ..., arguments_refused: _Optional[bool] = ...) -> None: ...

class McpServer(_message.Message):
    __slots__ = ("name", "transport", "command", "args", "env", "cwd", "url", "headers")
    class Transport(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        TRANSPORT_UNSPECIFIED: _ClassVar[McpServer.Transport]
        TRANSPORT_STDIO: _ClassVar[McpServer.Transport]
        TRANSPORT_HTTP: _ClassVar[McpServer.Transport]
        TRANSPORT_SSE: _ClassVar[McpServer.Transport]
    TRANSPORT_UNSPECIFIED: McpServer.Transport
    TRANSPORT_STDIO: McpServer.Transport
    TRANSPORT_HTTP: McpServer.Transport
    TRANSPORT_SSE: McpServer.Transport
    class EnvEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class HeadersEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    TRANSPORT_FIELD_NUMBER: _ClassVar[int]
    COMMAND_FIELD_NUMBER: _ClassVar[int]
    ARGS_FIELD_NUMBER: _ClassVar[int]
    ENV_FIELD_NUMBER: _ClassVar[int]
    CWD_FIELD_NUMBER: _ClassVar[int]
    URL_FIELD_NUMBER: _ClassVar[int]
    HEADERS_FIELD_NUMBER: _ClassVar[int]
    name: str
    transport: McpServer.Transport
    command: str
    args: _containers.RepeatedScalarFieldContainer[str]
    env: _containers.ScalarMap[str, str]
    cwd: str
    url: str
    headers: _containers.ScalarMap[str, str]
    def __init__(self, name: _Optional[str] = ..., transport: _Optional[_Union[McpServer.Transport, str]] = ..., command: _Optional[str] = ..., args: _Optional[_Iterable[str]] = ..., env: _Optional[_Mapping[str, str]] = ..., cwd: _Optional[str] = ..., url: _Optional[str] = ..., headers: _Optional[_Mapping[str, str]] = ...) -> None: ...

class Event(_message.Message):
    __slots__ = ("sequence", "time", "observe_only", "started", "result", "failure", "tool_call", "approval_request", "hook_request", "withdrawn", "answer_ignored", "shown", "printed", "call_status", "model_message", "model_usage", "tool_outcome", "text_delta")
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    OBSERVE_ONLY_FIELD_NUMBER: _ClassVar[int]
    STARTED_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    TOOL_CALL_FIELD_NUMBER: _ClassVar[int]
    APPROVAL_REQUEST_FIELD_NUMBER: _ClassVar[int]
    HOOK_REQUEST_FIELD_NUMBER: _ClassVar[int]
    WITHDRAWN_FIELD_NUMBER: _ClassVar[int]
    ANSWER_IGNORED_FIELD_NUMBER: _ClassVar[int]
    SHOWN_FIELD_NUMBER: _ClassVar[int]
    PRINTED_FIELD_NUMBER: _ClassVar[int]
    CALL_STATUS_FIELD_NUMBER: _ClassVar[int]
    MODEL_MESSAGE_FIELD_NUMBER: _ClassVar[int]
    MODEL_USAGE_FIELD_NUMBER: _ClassVar[int]
    TOOL_OUTCOME_FIELD_NUMBER: _ClassVar[int]
    TEXT_DELTA_FIELD_NUMBER: _ClassVar[int]
    sequence: int
    time: _timestamp_pb2.Timestamp
    observe_only: bool
    started: Started
    result: Result
    failure: Failure
    tool_call: ToolCall
    approval_request: ApprovalRequest
    hook_request: HookRequest
    withdrawn: Withdrawn
    answer_ignored: AnswerIgnored
    shown: Shown
    printed: Printed
    call_status: CallStatus
    model_message: ModelMessage
    model_usage: ModelUsage
    tool_outcome: ToolOutcome
    text_delta: TextDelta
    def __init__(self, sequence: _Optional[int] = ..., time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., observe_only: _Optional[bool] = ..., started: _Optional[_Union[Started, _Mapping]] = ..., result: _Optional[_Union[Result, _Mapping]] = ..., failure: _Optional[_Union[Failure, _Mapping]] = ..., tool_call: _Optional[_Union[ToolCall, _Mapping]] = ..., approval_request: _Optional[_Union[ApprovalRequest, _Mapping]] = ..., hook_request: _Optional[_Union[HookRequest, _Mapping]] = ..., withdrawn: _Optional[_Union[Withdrawn, _Mapping]] = ..., answer_ignored: _Optional[_Union[AnswerIgnored, _Mapping]] = ..., shown: _Optional[_Union[Shown, _Mapping]] = ..., printed: _Optional[_Union[Printed, _Mapping]] = ..., call_status: _Optional[_Union[CallStatus, _Mapping]] = ..., model_message: _Optional[_Union[ModelMessage, _Mapping]] = ..., model_usage: _Optional[_Union[ModelUsage, _Mapping]] = ..., tool_outcome: _Optional[_Union[ToolOutcome, _Mapping]] = ..., text_delta: _Optional[_Union[TextDelta, _Mapping]] = ...) -> None: ...

class Started(_message.Message):
    __slots__ = ("run", "warnings")
    RUN_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    run: str
    warnings: _containers.RepeatedCompositeFieldContainer[Diagnostic]
    def __init__(self, run: _Optional[str] = ..., warnings: _Optional[_Iterable[_Union[Diagnostic, _Mapping]]] = ...) -> None: ...

class Result(_message.Message):
    __slots__ = ("value", "usage")
    VALUE_FIELD_NUMBER: _ClassVar[int]
    USAGE_FIELD_NUMBER: _ClassVar[int]
    value: str
    usage: Usage
    def __init__(self, value: _Optional[str] = ..., usage: _Optional[_Union[Usage, _Mapping]] = ...) -> None: ...

class Withdrawn(_message.Message):
    __slots__ = ("id", "attempt", "cause")
    class Cause(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        CAUSE_UNSPECIFIED: _ClassVar[Withdrawn.Cause]
        CAUSE_TIMED_OUT: _ClassVar[Withdrawn.Cause]
        CAUSE_EXPIRED: _ClassVar[Withdrawn.Cause]
        CAUSE_ABANDONED: _ClassVar[Withdrawn.Cause]
        CAUSE_DECIDED: _ClassVar[Withdrawn.Cause]
    CAUSE_UNSPECIFIED: Withdrawn.Cause
    CAUSE_TIMED_OUT: Withdrawn.Cause
    CAUSE_EXPIRED: Withdrawn.Cause
    CAUSE_ABANDONED: Withdrawn.Cause
    CAUSE_DECIDED: Withdrawn.Cause
    ID_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    CAUSE_FIELD_NUMBER: _ClassVar[int]
    id: str
    attempt: int
    cause: Withdrawn.Cause
    def __init__(self, id: _Optional[str] = ..., attempt: _Optional[int] = ..., cause: _Optional[_Union[Withdrawn.Cause, str]] = ...) -> None: ...

class AnswerIgnored(_message.Message):
    __slots__ = ("id", "attempt", "approval", "refusal")
    ID_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    APPROVAL_FIELD_NUMBER: _ClassVar[int]
    REFUSAL_FIELD_NUMBER: _ClassVar[int]
    id: str
    attempt: int
    approval: Approval
    refusal: Failure
    def __init__(self, id: _Optional[str] = ..., attempt: _Optional[int] = ..., approval: _Optional[_Union[Approval, _Mapping]] = ..., refusal: _Optional[_Union[Failure, _Mapping]] = ...) -> None: ...

class Shown(_message.Message):
    __slots__ = ("text",)
    TEXT_FIELD_NUMBER: _ClassVar[int]
    text: str
    def __init__(self, text: _Optional[str] = ...) -> None: ...

class Printed(_message.Message):
    __slots__ = ("text",)
    TEXT_FIELD_NUMBER: _ClassVar[int]
    text: str
    def __init__(self, text: _Optional[str] = ...) -> None: ...

class CallStatus(_message.Message):
    __slots__ = ("call_id", "parent_call_id", "agent", "position", "state")
    class State(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        STATE_UNSPECIFIED: _ClassVar[CallStatus.State]
        STATE_STARTED: _ClassVar[CallStatus.State]
        STATE_SUCCEEDED: _ClassVar[CallStatus.State]
        STATE_FAILED: _ClassVar[CallStatus.State]
        STATE_CANCELLED: _ClassVar[CallStatus.State]
    STATE_UNSPECIFIED: CallStatus.State
    STATE_STARTED: CallStatus.State
    STATE_SUCCEEDED: CallStatus.State
    STATE_FAILED: CallStatus.State
    STATE_CANCELLED: CallStatus.State
    CALL_ID_FIELD_NUMBER: _ClassVar[int]
    PARENT_CALL_ID_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    call_id: str
    parent_call_id: str
    agent: str
    position: Position
    state: CallStatus.State
    def __init__(self, call_id: _Optional[str] = ..., parent_call_id: _Optional[str] = ..., agent: _Optional[str] = ..., position: _Optional[_Union[Position, _Mapping]] = ..., state: _Optional[_Union[CallStatus.State, str]] = ...) -> None: ...

class ModelMessage(_message.Message):
    __slots__ = ("call_id", "text", "is_final")
    CALL_ID_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    IS_FINAL_FIELD_NUMBER: _ClassVar[int]
    call_id: str
    text: str
    is_final: bool
    def __init__(self, call_id: _Optional[str] = ..., text: _Optional[str] = ..., is_final: _Optional[bool] = ...) -> None: ...

class ModelUsage(_message.Message):
    __slots__ = ("call_id", "model_request_id", "attempt", "model", "usage")
    CALL_ID_FIELD_NUMBER: _ClassVar[int]
    MODEL_REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    USAGE_FIELD_NUMBER: _ClassVar[int]
    call_id: str
    model_request_id: str
    attempt: int
    model: str
    usage: Usage
    def __init__(self, call_id: _Optional[str] = ..., model_request_id: _Optional[str] = ..., attempt: _Optional[int] = ..., model: _Optional[str] = ..., usage: _Optional[_Union[Usage, _Mapping]] = ...) -> None: ...

class ToolOutcome(_message.Message):
    __slots__ = ("call_id", "tool_call_id", "tool", "state", "detail")
    class State(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        STATE_UNSPECIFIED: _ClassVar[ToolOutcome.State]
        STATE_SUCCEEDED: _ClassVar[ToolOutcome.State]
        STATE_DENIED: _ClassVar[ToolOutcome.State]
        STATE_CORRECTED: _ClassVar[ToolOutcome.State]
    STATE_UNSPECIFIED: ToolOutcome.State
    STATE_SUCCEEDED: ToolOutcome.State
    STATE_DENIED: ToolOutcome.State
    STATE_CORRECTED: ToolOutcome.State
    CALL_ID_FIELD_NUMBER: _ClassVar[int]
    TOOL_CALL_ID_FIELD_NUMBER: _ClassVar[int]
    TOOL_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    DETAIL_FIELD_NUMBER: _ClassVar[int]
    call_id: str
    tool_call_id: str
    tool: str
    state: ToolOutcome.State
    detail: str
    def __init__(self, call_id: _Optional[str] = ..., tool_call_id: _Optional[str] = ..., tool: _Optional[str] = ..., state: _Optional[_Union[ToolOutcome.State, str]] = ..., detail: _Optional[str] = ...) -> None: ...

class TextDelta(_message.Message):
    __slots__ = ("call_id", "model_request_id", "attempt", "text")
    CALL_ID_FIELD_NUMBER: _ClassVar[int]
    MODEL_REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    call_id: str
    model_request_id: str
    attempt: int
    text: str
    def __init__(self, call_id: _Optional[str] = ..., model_request_id: _Optional[str] = ..., attempt: _Optional[int] = ..., text: _Optional[str] = ...) -> None: ...

class Explanation(_message.Message):
    __slots__ = ("calls", "direct")
    class Call(_message.Message):
        __slots__ = ("position", "kind", "procedure", "agents")
        POSITION_FIELD_NUMBER: _ClassVar[int]
        KIND_FIELD_NUMBER: _ClassVar[int]
        PROCEDURE_FIELD_NUMBER: _ClassVar[int]
        AGENTS_FIELD_NUMBER: _ClassVar[int]
        position: Position
        kind: str
        procedure: str
        agents: _containers.RepeatedCompositeFieldContainer[Explanation.Agent]
        def __init__(self, position: _Optional[_Union[Position, _Mapping]] = ..., kind: _Optional[str] = ..., procedure: _Optional[str] = ..., agents: _Optional[_Iterable[_Union[Explanation.Agent, _Mapping]]] = ...) -> None: ...
    class Agent(_message.Message):
        __slots__ = ("name", "load_first", "when", "model", "fallbacks", "instructions", "tools", "subagents", "unknowns")
        NAME_FIELD_NUMBER: _ClassVar[int]
        LOAD_FIRST_FIELD_NUMBER: _ClassVar[int]
        WHEN_FIELD_NUMBER: _ClassVar[int]
        MODEL_FIELD_NUMBER: _ClassVar[int]
        FALLBACKS_FIELD_NUMBER: _ClassVar[int]
        INSTRUCTIONS_FIELD_NUMBER: _ClassVar[int]
        TOOLS_FIELD_NUMBER: _ClassVar[int]
        SUBAGENTS_FIELD_NUMBER: _ClassVar[int]
        UNKNOWNS_FIELD_NUMBER: _ClassVar[int]
        name: str
        load_first: _containers.RepeatedScalarFieldContainer[str]
        when: _containers.RepeatedScalarFieldContainer[str]
        model: Explanation.Text
        fallbacks: _containers.RepeatedScalarFieldContainer[str]
        instructions: _containers.RepeatedCompositeFieldContainer[Explanation.Text]
        tools: _containers.RepeatedCompositeFieldContainer[Explanation.Tool]
        subagents: _containers.RepeatedCompositeFieldContainer[Explanation.Agent]
        unknowns: _containers.RepeatedCompositeFieldContainer[Explanation.Text]
        def __init__(self, name: _Optional[str] = ..., load_first: _Optional[_Iterable[str]] = ..., when: _Optional[_Iterable[str]] = ..., model: _Optional[_Union[Explanation.Text, _Mapping]] = ..., fallbacks: _Optional[_Iterable[str]] = ..., instructions: _Optional[_Iterable[_Union[Explanation.Text, _Mapping]]] = ..., tools: _Optional[_Iterable[_Union[Explanation.Tool, _Mapping]]] = ..., subagents: _Optional[_Iterable[_Union[Explanation.Agent, _Mapping]]] = ..., unknowns: _Optional[_Iterable[_Union[Explanation.Text, _Mapping]]] = ...) -> None: ...
    class Origin(_message.Message):
        __slots__ = ("holder", "position")
        HOLDER_FIELD_NUMBER: _ClassVar[int]
        POSITION_FIELD_NUMBER: _ClassVar[int]
        holder: str
        position: Position
        def __init__(self, holder: _Optional[str] = ..., position: _Optional[_Union[Position, _Mapping]] = ...) -> None: ...
    class Text(_message.Message):
        __slots__ = ("text", "origin", "uncertain", "deferred")
        TEXT_FIELD_NUMBER: _ClassVar[int]
        ORIGIN_FIELD_NUMBER: _ClassVar[int]
        UNCERTAIN_FIELD_NUMBER: _ClassVar[int]
        DEFERRED_FIELD_NUMBER: _ClassVar[int]
        text: str
        origin: Explanation.Origin
        uncertain: bool
        deferred: bool
        def __init__(self, text: _Optional[str] = ..., origin: _Optional[_Union[Explanation.Origin, _Mapping]] = ..., uncertain: _Optional[bool] = ..., deferred: _Optional[bool] = ...) -> None: ...
    class Tool(_message.Message):
        __slots__ = ("name", "kind", "owners", "load_first", "risk", "risk_may_rise", "always_ask", "policies", "at_most", "certain")
        NAME_FIELD_NUMBER: _ClassVar[int]
        KIND_FIELD_NUMBER: _ClassVar[int]
        OWNERS_FIELD_NUMBER: _ClassVar[int]
        LOAD_FIRST_FIELD_NUMBER: _ClassVar[int]
        RISK_FIELD_NUMBER: _ClassVar[int]
        RISK_MAY_RISE_FIELD_NUMBER: _ClassVar[int]
        ALWAYS_ASK_FIELD_NUMBER: _ClassVar[int]
        POLICIES_FIELD_NUMBER: _ClassVar[int]
        AT_MOST_FIELD_NUMBER: _ClassVar[int]
        CERTAIN_FIELD_NUMBER: _ClassVar[int]
        name: str
        kind: str
        owners: _containers.RepeatedScalarFieldContainer[str]
        load_first: _containers.RepeatedScalarFieldContainer[str]
        risk: Risk
        risk_may_rise: bool
        always_ask: bool
        policies: _containers.RepeatedCompositeFieldContainer[Explanation.AppliedPolicy]
        at_most: Policy
        certain: bool
        def __init__(self, name: _Optional[str] = ..., kind: _Optional[str] = ..., owners: _Optional[_Iterable[str]] = ..., load_first: _Optional[_Iterable[str]] = ..., risk: _Optional[_Union[Risk, str]] = ..., risk_may_rise: _Optional[bool] = ..., always_ask: _Optional[bool] = ..., policies: _Optional[_Iterable[_Union[Explanation.AppliedPolicy, _Mapping]]] = ..., at_most: _Optional[_Union[Policy, str]] = ..., certain: _Optional[bool] = ...) -> None: ...
    class AppliedPolicy(_message.Message):
        __slots__ = ("policy", "decider", "origin", "ancestor")
        POLICY_FIELD_NUMBER: _ClassVar[int]
        DECIDER_FIELD_NUMBER: _ClassVar[int]
        ORIGIN_FIELD_NUMBER: _ClassVar[int]
        ANCESTOR_FIELD_NUMBER: _ClassVar[int]
        policy: Policy
        decider: str
        origin: Explanation.Origin
        ancestor: bool
        def __init__(self, policy: _Optional[_Union[Policy, str]] = ..., decider: _Optional[str] = ..., origin: _Optional[_Union[Explanation.Origin, _Mapping]] = ..., ancestor: _Optional[bool] = ...) -> None: ...
    CALLS_FIELD_NUMBER: _ClassVar[int]
    DIRECT_FIELD_NUMBER: _ClassVar[int]
    calls: _containers.RepeatedCompositeFieldContainer[Explanation.Call]
    direct: _containers.RepeatedCompositeFieldContainer[Explanation.Tool]
    def __init__(self, calls: _Optional[_Iterable[_Union[Explanation.Call, _Mapping]]] = ..., direct: _Optional[_Iterable[_Union[Explanation.Tool, _Mapping]]] = ...) -> None: ...

class Program(_message.Message):
    __slots__ = ("files", "entry", "types", "tools", "capabilities", "profiles", "queries", "defaults", "env")
    class FilesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: File
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[File, _Mapping]] = ...) -> None: ...
    class EnvEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Binding
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Binding, _Mapping]] = ...) -> None: ...
    FILES_FIELD_NUMBER: _ClassVar[int]
    ENTRY_FIELD_NUMBER: _ClassVar[int]
    TYPES_FIELD_NUMBER: _ClassVar[int]
    TOOLS_FIELD_NUMBER: _ClassVar[int]
    CAPABILITIES_FIELD_NUMBER: _ClassVar[int]
    PROFILES_FIELD_NUMBER: _ClassVar[int]
    QUERIES_FIELD_NUMBER: _ClassVar[int]
    DEFAULTS_FIELD_NUMBER: _ClassVar[int]
    ENV_FIELD_NUMBER: _ClassVar[int]
    files: _containers.MessageMap[str, File]
    entry: str
    types: _containers.RepeatedCompositeFieldContainer[Type]
    tools: _containers.RepeatedCompositeFieldContainer[Tool]
    capabilities: _containers.RepeatedCompositeFieldContainer[Capability]
    profiles: _containers.RepeatedCompositeFieldContainer[Profile]
    queries: _containers.RepeatedCompositeFieldContainer[Query]
    defaults: Options
    env: _containers.MessageMap[str, Binding]
    def __init__(self, files: _Optional[_Mapping[str, File]] = ..., entry: _Optional[str] = ..., types: _Optional[_Iterable[_Union[Type, _Mapping]]] = ..., tools: _Optional[_Iterable[_Union[Tool, _Mapping]]] = ..., capabilities: _Optional[_Iterable[_Union[Capability, _Mapping]]] = ..., profiles: _Optional[_Iterable[_Union[Profile, _Mapping]]] = ..., queries: _Optional[_Iterable[_Union[Query, _Mapping]]] = ..., defaults: _Optional[_Union[Options, _Mapping]] = ..., env: _Optional[_Mapping[str, Binding]] = ...) -> None: ...

class File(_message.Message):
    __slots__ = ("text", "data")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    text: str
    data: bytes
    def __init__(self, text: _Optional[str] = ..., data: _Optional[bytes] = ...) -> None: ...

class Query(_message.Message):
    __slots__ = ("name", "description", "source", "file", "parameters", "returns", "options", "env")
    class EnvEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Binding
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Binding, _Mapping]] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    FILE_FIELD_NUMBER: _ClassVar[int]
    PARAMETERS_FIELD_NUMBER: _ClassVar[int]
    RETURNS_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    ENV_FIELD_NUMBER: _ClassVar[int]
    name: str
    description: str
    source: str
    file: str
    parameters: _containers.RepeatedCompositeFieldContainer[Field]
    returns: str
    options: Options
    env: _containers.MessageMap[str, Binding]
    def __init__(self, name: _Optional[str] = ..., description: _Optional[str] = ..., source: _Optional[str] = ..., file: _Optional[str] = ..., parameters: _Optional[_Iterable[_Union[Field, _Mapping]]] = ..., returns: _Optional[str] = ..., options: _Optional[_Union[Options, _Mapping]] = ..., env: _Optional[_Mapping[str, Binding]] = ...) -> None: ...

class Options(_message.Message):
    __slots__ = ("model", "adapter", "effort", "instructions", "settings", "requires", "tools", "mcp_servers", "approval", "hooks", "skills", "artifacts")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    ADAPTER_FIELD_NUMBER: _ClassVar[int]
    EFFORT_FIELD_NUMBER: _ClassVar[int]
    INSTRUCTIONS_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    REQUIRES_FIELD_NUMBER: _ClassVar[int]
    TOOLS_FIELD_NUMBER: _ClassVar[int]
    MCP_SERVERS_FIELD_NUMBER: _ClassVar[int]
    APPROVAL_FIELD_NUMBER: _ClassVar[int]
    HOOKS_FIELD_NUMBER: _ClassVar[int]
    SKILLS_FIELD_NUMBER: _ClassVar[int]
    ARTIFACTS_FIELD_NUMBER: _ClassVar[int]
    model: str
    adapter: str
    effort: str
    instructions: str
    settings: str
    requires: _containers.RepeatedScalarFieldContainer[str]
    tools: _containers.RepeatedScalarFieldContainer[str]
    mcp_servers: _containers.RepeatedCompositeFieldContainer[McpServer]
    approval: Policy
    hooks: _containers.RepeatedCompositeFieldContainer[Hook]
    skills: bool
    artifacts: bool
    def __init__(self, model: _Optional[str] = ..., adapter: _Optional[str] = ..., effort: _Optional[str] = ..., instructions: _Optional[str] = ..., settings: _Optional[str] = ..., requires: _Optional[_Iterable[str]] = ..., tools: _Optional[_Iterable[str]] = ..., mcp_servers: _Optional[_Iterable[_Union[McpServer, _Mapping]]] = ..., approval: _Optional[_Union[Policy, str]] = ..., hooks: _Optional[_Iterable[_Union[Hook, _Mapping]]] = ..., skills: _Optional[bool] = ..., artifacts: _Optional[bool] = ...) -> None: ...

class Binding(_message.Message):
    __slots__ = ("value", "type", "tool", "capability", "profile")
    VALUE_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    TOOL_FIELD_NUMBER: _ClassVar[int]
    CAPABILITY_FIELD_NUMBER: _ClassVar[int]
    PROFILE_FIELD_NUMBER: _ClassVar[int]
    value: str
    type: str
    tool: str
    capability: str
    profile: str
    def __init__(self, value: _Optional[str] = ..., type: _Optional[str] = ..., tool: _Optional[str] = ..., capability: _Optional[str] = ..., profile: _Optional[str] = ...) -> None: ...

class Capability(_message.Message):
    __slots__ = ("name", "identity", "description", "instructions", "tools", "mcp_servers", "capabilities", "subagents", "approval", "hooks", "requires", "defer")
    NAME_FIELD_NUMBER: _ClassVar[int]
    IDENTITY_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    INSTRUCTIONS_FIELD_NUMBER: _ClassVar[int]
    TOOLS_FIELD_NUMBER: _ClassVar[int]
    MCP_SERVERS_FIELD_NUMBER: _ClassVar[int]
    CAPABILITIES_FIELD_NUMBER: _ClassVar[int]
    SUBAGENTS_FIELD_NUMBER: _ClassVar[int]
    APPROVAL_FIELD_NUMBER: _ClassVar[int]
    HOOKS_FIELD_NUMBER: _ClassVar[int]
    REQUIRES_FIELD_NUMBER: _ClassVar[int]
    DEFER_FIELD_NUMBER: _ClassVar[int]
    name: str
    identity: str
    description: str
    instructions: str
    tools: _containers.RepeatedScalarFieldContainer[str]
    mcp_servers: _containers.RepeatedCompositeFieldContainer[McpServer]
    capabilities: _containers.RepeatedScalarFieldContainer[str]
    subagents: _containers.RepeatedScalarFieldContainer[str]
    approval: Policy
    hooks: _containers.RepeatedCompositeFieldContainer[Hook]
    requires: _containers.RepeatedScalarFieldContainer[str]
    defer: bool
    def __init__(self, name: _Optional[str] = ..., identity: _Optional[str] = ..., description: _Optional[str] = ..., instructions: _Optional[str] = ..., tools: _Optional[_Iterable[str]] = ..., mcp_servers: _Optional[_Iterable[_Union[McpServer, _Mapping]]] = ..., capabilities: _Optional[_Iterable[str]] = ..., subagents: _Optional[_Iterable[str]] = ..., approval: _Optional[_Union[Policy, str]] = ..., hooks: _Optional[_Iterable[_Union[Hook, _Mapping]]] = ..., requires: _Optional[_Iterable[str]] = ..., defer: _Optional[bool] = ...) -> None: ...

class Profile(_message.Message):
    __slots__ = ("name", "description", "options", "capabilities", "subagents", "max_agents", "workflow", "output")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    CAPABILITIES_FIELD_NUMBER: _ClassVar[int]
    SUBAGENTS_FIELD_NUMBER: _ClassVar[int]
    MAX_AGENTS_FIELD_NUMBER: _ClassVar[int]
    WORKFLOW_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    name: str
    description: str
    options: Options
    capabilities: _containers.RepeatedScalarFieldContainer[str]
    subagents: _containers.RepeatedScalarFieldContainer[str]
    max_agents: int
    workflow: str
    output: str
    def __init__(self, name: _Optional[str] = ..., description: _Optional[str] = ..., options: _Optional[_Union[Options, _Mapping]] = ..., capabilities: _Optional[_Iterable[str]] = ..., subagents: _Optional[_Iterable[str]] = ..., max_agents: _Optional[int] = ..., workflow: _Optional[str] = ..., output: _Optional[str] = ...) -> None: ...

class CompileRequest(_message.Message):
    __slots__ = ("program", "explain", "model")
    PROGRAM_FIELD_NUMBER: _ClassVar[int]
    EXPLAIN_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    program: Program
    explain: str
    model: str
    def __init__(self, program: _Optional[_Union[Program, _Mapping]] = ..., explain: _Optional[str] = ..., model: _Optional[str] = ...) -> None: ...

class CompileResponse(_message.Message):
    __slots__ = ("ok", "diagnostics", "python", "signatures", "explanation")
    OK_FIELD_NUMBER: _ClassVar[int]
    DIAGNOSTICS_FIELD_NUMBER: _ClassVar[int]
    PYTHON_FIELD_NUMBER: _ClassVar[int]
    SIGNATURES_FIELD_NUMBER: _ClassVar[int]
    EXPLANATION_FIELD_NUMBER: _ClassVar[int]
    ok: bool
    diagnostics: _containers.RepeatedCompositeFieldContainer[Diagnostic]
    python: Position
    signatures: _containers.RepeatedCompositeFieldContainer[Signature]
    explanation: Explanation
    def __init__(self, ok: _Optional[bool] = ..., diagnostics: _Optional[_Iterable[_Union[Diagnostic, _Mapping]]] = ..., python: _Optional[_Union[Position, _Mapping]] = ..., signatures: _Optional[_Iterable[_Union[Signature, _Mapping]]] = ..., explanation: _Optional[_Union[Explanation, _Mapping]] = ...) -> None: ...

class Signature(_message.Message):
    __slots__ = ("name", "description", "parameters_schema", "result_schema")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    PARAMETERS_SCHEMA_FIELD_NUMBER: _ClassVar[int]
    RESULT_SCHEMA_FIELD_NUMBER: _ClassVar[int]
    name: str
    description: str
    parameters_schema: str
    result_schema: str
    def __init__(self, name: _Optional[str] = ..., description: _Optional[str] = ..., parameters_schema: _Optional[str] = ..., result_schema: _Optional[str] = ...) -> None: ...

class StoredProgram(_message.Message):
    __slots__ = ("name", "revision", "program", "create_time", "author")
    NAME_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    PROGRAM_FIELD_NUMBER: _ClassVar[int]
    CREATE_TIME_FIELD_NUMBER: _ClassVar[int]
    AUTHOR_FIELD_NUMBER: _ClassVar[int]
    name: str
    revision: int
    program: Program
    create_time: _timestamp_pb2.Timestamp
    author: str
    def __init__(self, name: _Optional[str] = ..., revision: _Optional[int] = ..., program: _Optional[_Union[Program, _Mapping]] = ..., create_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., author: _Optional[str] = ...) -> None: ...

class CreateProgramRequest(_message.Message):
    __slots__ = ("program_id", "program")
    PROGRAM_ID_FIELD_NUMBER: _ClassVar[int]
    PROGRAM_FIELD_NUMBER: _ClassVar[int]
    program_id: str
    program: Program
    def __init__(self, program_id: _Optional[str] = ..., program: _Optional[_Union[Program, _Mapping]] = ...) -> None: ...

class GetProgramRequest(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class ListProgramsRequest(_message.Message):
    __slots__ = ("page_size", "page_token")
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    page_size: int
    page_token: str
    def __init__(self, page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListProgramsResponse(_message.Message):
    __slots__ = ("programs", "next_page_token")
    PROGRAMS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    programs: _containers.RepeatedCompositeFieldContainer[StoredProgram]
    next_page_token: str
    def __init__(self, programs: _Optional[_Iterable[_Union[StoredProgram, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class DeleteProgramRequest(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class Run(_message.Message):
    __slots__ = ("name", "state", "stored_program", "query", "arguments", "subject", "labels", "conversation", "request_id", "create_time", "update_time", "end_time", "value", "failure", "usage", "last_sequence", "replica", "waits", "caller")
    class State(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        STATE_UNSPECIFIED: _ClassVar[Run.State]
        STATE_QUEUED: _ClassVar[Run.State]
        STATE_RUNNING: _ClassVar[Run.State]
        STATE_PARKED: _ClassVar[Run.State]
        STATE_STALLED: _ClassVar[Run.State]
        STATE_SUCCEEDED: _ClassVar[Run.State]
        STATE_FAILED: _ClassVar[Run.State]
        STATE_CANCELLED: _ClassVar[Run.State]
    STATE_UNSPECIFIED: Run.State
    STATE_QUEUED: Run.State
    STATE_RUNNING: Run.State
    STATE_PARKED: Run.State
    STATE_STALLED: Run.State
    STATE_SUCCEEDED: Run.State
    STATE_FAILED: Run.State
    STATE_CANCELLED: Run.State
    class LabelsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    STORED_PROGRAM_FIELD_NUMBER: _ClassVar[int]
    QUERY_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    CONVERSATION_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    CREATE_TIME_FIELD_NUMBER: _ClassVar[int]
    UPDATE_TIME_FIELD_NUMBER: _ClassVar[int]
    END_TIME_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    USAGE_FIELD_NUMBER: _ClassVar[int]
    LAST_SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    REPLICA_FIELD_NUMBER: _ClassVar[int]
    WAITS_FIELD_NUMBER: _ClassVar[int]
    CALLER_FIELD_NUMBER: _ClassVar[int]
    name: str
    state: Run.State
    stored_program: str
    query: str
    arguments: str
    subject: str
    labels: _containers.ScalarMap[str, str]
    conversation: str
    request_id: str
    create_time: _timestamp_pb2.Timestamp
    update_time: _timestamp_pb2.Timestamp
    end_time: _timestamp_pb2.Timestamp
    value: str
    failure: Failure
    usage: Usage
    last_sequence: int
    replica: str
    waits: _containers.RepeatedCompositeFieldContainer[Wait]
    caller: str
    def __init__(self, name: _Optional[str] = ..., state: _Optional[_Union[Run.State, str]] = ..., stored_program: _Optional[str] = ..., query: _Optional[str] = ..., arguments: _Optional[str] = ..., subject: _Optional[str] = ..., labels: _Optional[_Mapping[str, str]] = ..., conversation: _Optional[str] = ..., request_id: _Optional[str] = ..., create_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., update_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., end_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., value: _Optional[str] = ..., failure: _Optional[_Union[Failure, _Mapping]] = ..., usage: _Optional[_Union[Usage, _Mapping]] = ..., last_sequence: _Optional[int] = ..., replica: _Optional[str] = ..., waits: _Optional[_Iterable[_Union[Wait, _Mapping]]] = ..., caller: _Optional[str] = ...) -> None: ...

class Wait(_message.Message):
    __slots__ = ("id", "kind", "target", "toolset", "position", "source_line", "create_time", "age", "due_time", "attempt", "last_error", "process_id")
    class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        KIND_UNSPECIFIED: _ClassVar[Wait.Kind]
        KIND_TOOL: _ClassVar[Wait.Kind]
        KIND_APPROVAL: _ClassVar[Wait.Kind]
        KIND_HOOK: _ClassVar[Wait.Kind]
        KIND_TIMER: _ClassVar[Wait.Kind]
        KIND_MODEL: _ClassVar[Wait.Kind]
        KIND_MCP: _ClassVar[Wait.Kind]
    KIND_UNSPECIFIED: Wait.Kind
    KIND_TOOL: Wait.Kind
    KIND_APPROVAL: Wait.Kind
    KIND_HOOK: Wait.Kind
    KIND_TIMER: Wait.Kind
    KIND_MODEL: Wait.Kind
    KIND_MCP: Wait.Kind
    ID_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    TOOLSET_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    SOURCE_LINE_FIELD_NUMBER: _ClassVar[int]
    CREATE_TIME_FIELD_NUMBER: _ClassVar[int]
    AGE_FIELD_NUMBER: _ClassVar[int]
    DUE_TIME_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    LAST_ERROR_FIELD_NUMBER: _ClassVar[int]
    PROCESS_ID_FIELD_NUMBER: _ClassVar[int]
    id: str
    kind: Wait.Kind
    target: str
    toolset: str
    position: Position
    source_line: str
    create_time: _timestamp_pb2.Timestamp
    age: _duration_pb2.Duration
    due_time: _timestamp_pb2.Timestamp
    attempt: int
    last_error: str
    process_id: str
    def __init__(self, id: _Optional[str] = ..., kind: _Optional[_Union[Wait.Kind, str]] = ..., target: _Optional[str] = ..., toolset: _Optional[str] = ..., position: _Optional[_Union[Position, _Mapping]] = ..., source_line: _Optional[str] = ..., create_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., age: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., due_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., attempt: _Optional[int] = ..., last_error: _Optional[str] = ..., process_id: _Optional[str] = ...) -> None: ...

class Conversation(_message.Message):
    __slots__ = ("name", "open_run", "turns", "turn_count", "create_time", "update_time")
    NAME_FIELD_NUMBER: _ClassVar[int]
    OPEN_RUN_FIELD_NUMBER: _ClassVar[int]
    TURNS_FIELD_NUMBER: _ClassVar[int]
    TURN_COUNT_FIELD_NUMBER: _ClassVar[int]
    CREATE_TIME_FIELD_NUMBER: _ClassVar[int]
    UPDATE_TIME_FIELD_NUMBER: _ClassVar[int]
    name: str
    open_run: str
    turns: _containers.RepeatedCompositeFieldContainer[Turn]
    turn_count: int
    create_time: _timestamp_pb2.Timestamp
    update_time: _timestamp_pb2.Timestamp
    def __init__(self, name: _Optional[str] = ..., open_run: _Optional[str] = ..., turns: _Optional[_Iterable[_Union[Turn, _Mapping]]] = ..., turn_count: _Optional[int] = ..., create_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., update_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class Turn(_message.Message):
    __slots__ = ("run", "messages")
    class Role(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        ROLE_UNSPECIFIED: _ClassVar[Turn.Role]
        ROLE_USER: _ClassVar[Turn.Role]
        ROLE_ASSISTANT: _ClassVar[Turn.Role]
        ROLE_TOOLS: _ClassVar[Turn.Role]
    ROLE_UNSPECIFIED: Turn.Role
    ROLE_USER: Turn.Role
    ROLE_ASSISTANT: Turn.Role
    ROLE_TOOLS: Turn.Role
    class Message(_message.Message):
        __slots__ = ("role", "text", "tool_calls", "tool_results")
        ROLE_FIELD_NUMBER: _ClassVar[int]
        TEXT_FIELD_NUMBER: _ClassVar[int]
        TOOL_CALLS_FIELD_NUMBER: _ClassVar[int]
        TOOL_RESULTS_FIELD_NUMBER: _ClassVar[int]
        role: Turn.Role
        text: str
        tool_calls: _containers.RepeatedCompositeFieldContainer[Turn.ToolCall]
        tool_results: _containers.RepeatedCompositeFieldContainer[Turn.ToolResult]
        def __init__(self, role: _Optional[_Union[Turn.Role, str]] = ..., text: _Optional[str] = ..., tool_calls: _Optional[_Iterable[_Union[Turn.ToolCall, _Mapping]]] = ..., tool_results: _Optional[_Iterable[_Union[Turn.ToolResult, _Mapping]]] = ...) -> None: ...
    class ToolCall(_message.Message):
        __slots__ = ("id", "tool", "arguments")
        ID_FIELD_NUMBER: _ClassVar[int]
        TOOL_FIELD_NUMBER: _ClassVar[int]
        ARGUMENTS_FIELD_NUMBER: _ClassVar[int]
        id: str
        tool: str
        arguments: str
        def __init__(self, id: _Optional[str] = ..., tool: _Optional[str] = ..., arguments: _Optional[str] = ...) -> None: ...
    class ToolResult(_message.Message):
        __slots__ = ("id", "tool", "text", "failed")
        ID_FIELD_NUMBER: _ClassVar[int]
        TOOL_FIELD_NUMBER: _ClassVar[int]
        TEXT_FIELD_NUMBER: _ClassVar[int]
        FAILED_FIELD_NUMBER: _ClassVar[int]
        id: str
        tool: str
        text: str
        failed: bool
        def __init__(self, id: _Optional[str] = ..., tool: _Optional[str] = ..., text: _Optional[str] = ..., failed: _Optional[bool] = ...) -> None: ...
    RUN_FIELD_NUMBER: _ClassVar[int]
    MESSAGES_FIELD_NUMBER: _ClassVar[int]
    run: str
    messages: _containers.RepeatedCompositeFieldContainer[Turn.Message]
    def __init__(self, run: _Optional[str] = ..., messages: _Optional[_Iterable[_Union[Turn.Message, _Mapping]]] = ...) -> None: ...

class RunRequest(_message.Message):
    __slots__ = ("start", "attach", "tool_result", "approval_decision", "hook_decision", "cancel")
    START_FIELD_NUMBER: _ClassVar[int]
    ATTACH_FIELD_NUMBER: _ClassVar[int]
    TOOL_RESULT_FIELD_NUMBER: _ClassVar[int]
    APPROVAL_DECISION_FIELD_NUMBER: _ClassVar[int]
    HOOK_DECISION_FIELD_NUMBER: _ClassVar[int]
    CANCEL_FIELD_NUMBER: _ClassVar[int]
    start: Start
    attach: Attach
    tool_result: ToolResult
    approval_decision: ApprovalDecision
    hook_decision: HookDecision
    cancel: Cancel
    def __init__(self, start: _Optional[_Union[Start, _Mapping]] = ..., attach: _Optional[_Union[Attach, _Mapping]] = ..., tool_result: _Optional[_Union[ToolResult, _Mapping]] = ..., approval_decision: _Optional[_Union[ApprovalDecision, _Mapping]] = ..., hook_decision: _Optional[_Union[HookDecision, _Mapping]] = ..., cancel: _Optional[_Union[Cancel, _Mapping]] = ...) -> None: ...

class Start(_message.Message):
    __slots__ = ("program", "stored_program", "query", "arguments", "tests", "model", "approval", "ceiling", "timeout", "approval_timeout", "subject", "labels", "text_deltas", "request_id", "ephemeral", "conversation", "process_id", "quiet")
    class LabelsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    PROGRAM_FIELD_NUMBER: _ClassVar[int]
    STORED_PROGRAM_FIELD_NUMBER: _ClassVar[int]
    QUERY_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_FIELD_NUMBER: _ClassVar[int]
    TESTS_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    APPROVAL_FIELD_NUMBER: _ClassVar[int]
    CEILING_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    APPROVAL_TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    TEXT_DELTAS_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    EPHEMERAL_FIELD_NUMBER: _ClassVar[int]
    CONVERSATION_FIELD_NUMBER: _ClassVar[int]
    PROCESS_ID_FIELD_NUMBER: _ClassVar[int]
    QUIET_FIELD_NUMBER: _ClassVar[int]
    program: Program
    stored_program: str
    query: str
    arguments: str
    tests: bool
    model: str
    approval: Policy
    ceiling: Ceiling
    timeout: _duration_pb2.Duration
    approval_timeout: _duration_pb2.Duration
    subject: str
    labels: _containers.ScalarMap[str, str]
    text_deltas: bool
    request_id: str
    ephemeral: bool
    conversation: str
    process_id: str
    quiet: bool
    def __init__(self, program: _Optional[_Union[Program, _Mapping]] = ..., stored_program: _Optional[str] = ..., query: _Optional[str] = ..., arguments: _Optional[str] = ..., tests: _Optional[bool] = ..., model: _Optional[str] = ..., approval: _Optional[_Union[Policy, str]] = ..., ceiling: _Optional[_Union[Ceiling, _Mapping]] = ..., timeout: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., approval_timeout: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., subject: _Optional[str] = ..., labels: _Optional[_Mapping[str, str]] = ..., text_deltas: _Optional[bool] = ..., request_id: _Optional[str] = ..., ephemeral: _Optional[bool] = ..., conversation: _Optional[str] = ..., process_id: _Optional[str] = ..., quiet: _Optional[bool] = ...) -> None: ...

class Attach(_message.Message):
    __slots__ = ("run", "after_sequence", "process_id", "text_deltas", "quiet")
    RUN_FIELD_NUMBER: _ClassVar[int]
    AFTER_SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    PROCESS_ID_FIELD_NUMBER: _ClassVar[int]
    TEXT_DELTAS_FIELD_NUMBER: _ClassVar[int]
    QUIET_FIELD_NUMBER: _ClassVar[int]
    run: str
    after_sequence: int
    process_id: str
    text_deltas: bool
    quiet: bool
    def __init__(self, run: _Optional[str] = ..., after_sequence: _Optional[int] = ..., process_id: _Optional[str] = ..., text_deltas: _Optional[bool] = ..., quiet: _Optional[bool] = ...) -> None: ...

class Cancel(_message.Message):
    __slots__ = ("reason",)
    REASON_FIELD_NUMBER: _ClassVar[int]
    reason: str
    def __init__(self, reason: _Optional[str] = ...) -> None: ...

class InvokeRequest(_message.Message):
    __slots__ = ("start",)
    START_FIELD_NUMBER: _ClassVar[int]
    start: Start
    def __init__(self, start: _Optional[_Union[Start, _Mapping]] = ...) -> None: ...

class InvokeResponse(_message.Message):
    __slots__ = ("run", "value", "usage")
    RUN_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    USAGE_FIELD_NUMBER: _ClassVar[int]
    run: str
    value: str
    usage: Usage
    def __init__(self, run: _Optional[str] = ..., value: _Optional[str] = ..., usage: _Optional[_Union[Usage, _Mapping]] = ...) -> None: ...

class StartRunRequest(_message.Message):
    __slots__ = ("start",)
    START_FIELD_NUMBER: _ClassVar[int]
    start: Start
    def __init__(self, start: _Optional[_Union[Start, _Mapping]] = ...) -> None: ...

class GetRunRequest(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class ListRunsRequest(_message.Message):
    __slots__ = ("page_size", "page_token", "states", "subject", "labels")
    class LabelsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    STATES_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    page_size: int
    page_token: str
    states: _containers.RepeatedScalarFieldContainer[Run.State]
    subject: str
    labels: _containers.ScalarMap[str, str]
    def __init__(self, page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., states: _Optional[_Iterable[_Union[Run.State, str]]] = ..., subject: _Optional[str] = ..., labels: _Optional[_Mapping[str, str]] = ...) -> None: ...

class ListRunsResponse(_message.Message):
    __slots__ = ("runs", "next_page_token")
    RUNS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    runs: _containers.RepeatedCompositeFieldContainer[Run]
    next_page_token: str
    def __init__(self, runs: _Optional[_Iterable[_Union[Run, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class WatchRunRequest(_message.Message):
    __slots__ = ("name", "after_sequence", "text_deltas")
    NAME_FIELD_NUMBER: _ClassVar[int]
    AFTER_SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    TEXT_DELTAS_FIELD_NUMBER: _ClassVar[int]
    name: str
    after_sequence: int
    text_deltas: bool
    def __init__(self, name: _Optional[str] = ..., after_sequence: _Optional[int] = ..., text_deltas: _Optional[bool] = ...) -> None: ...

class CancelRunRequest(_message.Message):
    __slots__ = ("name", "reason")
    NAME_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    name: str
    reason: str
    def __init__(self, name: _Optional[str] = ..., reason: _Optional[str] = ...) -> None: ...

class RetryRunRequest(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class DeleteRunRequest(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class GetConversationRequest(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class DeleteConversationRequest(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class HostRequest(_message.Message):
    __slots__ = ("register", "tool_result", "drain")
    REGISTER_FIELD_NUMBER: _ClassVar[int]
    TOOL_RESULT_FIELD_NUMBER: _ClassVar[int]
    DRAIN_FIELD_NUMBER: _ClassVar[int]
    register: Register
    tool_result: ToolResult
    drain: Drain
    def __init__(self, register: _Optional[_Union[Register, _Mapping]] = ..., tool_result: _Optional[_Union[ToolResult, _Mapping]] = ..., drain: _Optional[_Union[Drain, _Mapping]] = ...) -> None: ...

class Register(_message.Message):
    __slots__ = ("toolset", "tools", "types", "capacity", "process_id")
    TOOLSET_FIELD_NUMBER: _ClassVar[int]
    TOOLS_FIELD_NUMBER: _ClassVar[int]
    TYPES_FIELD_NUMBER: _ClassVar[int]
    CAPACITY_FIELD_NUMBER: _ClassVar[int]
    PROCESS_ID_FIELD_NUMBER: _ClassVar[int]
    toolset: str
    tools: _containers.RepeatedCompositeFieldContainer[Tool]
    types: _containers.RepeatedCompositeFieldContainer[Type]
    capacity: int
    process_id: str
    def __init__(self, toolset: _Optional[str] = ..., tools: _Optional[_Iterable[_Union[Tool, _Mapping]]] = ..., types: _Optional[_Iterable[_Union[Type, _Mapping]]] = ..., capacity: _Optional[int] = ..., process_id: _Optional[str] = ...) -> None: ...

class Drain(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class HostResponse(_message.Message):
    __slots__ = ("registered", "tool_call", "withdrawn", "answer_recorded", "answer_ignored")
    REGISTERED_FIELD_NUMBER: _ClassVar[int]
    TOOL_CALL_FIELD_NUMBER: _ClassVar[int]
    WITHDRAWN_FIELD_NUMBER: _ClassVar[int]
    ANSWER_RECORDED_FIELD_NUMBER: _ClassVar[int]
    ANSWER_IGNORED_FIELD_NUMBER: _ClassVar[int]
    registered: Registered
    tool_call: ToolCall
    withdrawn: Withdrawn
    answer_recorded: AnswerRecorded
    answer_ignored: AnswerIgnored
    def __init__(self, registered: _Optional[_Union[Registered, _Mapping]] = ..., tool_call: _Optional[_Union[ToolCall, _Mapping]] = ..., withdrawn: _Optional[_Union[Withdrawn, _Mapping]] = ..., answer_recorded: _Optional[_Union[AnswerRecorded, _Mapping]] = ..., answer_ignored: _Optional[_Union[AnswerIgnored, _Mapping]] = ...) -> None: ...

class Registered(_message.Message):
    __slots__ = ("process_id",)
    PROCESS_ID_FIELD_NUMBER: _ClassVar[int]
    process_id: str
    def __init__(self, process_id: _Optional[str] = ...) -> None: ...

class AnswerRecorded(_message.Message):
    __slots__ = ("id", "attempt")
    ID_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    id: str
    attempt: int
    def __init__(self, id: _Optional[str] = ..., attempt: _Optional[int] = ...) -> None: ...

class Toolset(_message.Message):
    __slots__ = ("name", "tools", "types", "hosts", "update_time")
    NAME_FIELD_NUMBER: _ClassVar[int]
    TOOLS_FIELD_NUMBER: _ClassVar[int]
    TYPES_FIELD_NUMBER: _ClassVar[int]
    HOSTS_FIELD_NUMBER: _ClassVar[int]
    UPDATE_TIME_FIELD_NUMBER: _ClassVar[int]
    name: str
    tools: _containers.RepeatedCompositeFieldContainer[Tool]
    types: _containers.RepeatedCompositeFieldContainer[Type]
    hosts: _containers.RepeatedCompositeFieldContainer[ToolHost]
    update_time: _timestamp_pb2.Timestamp
    def __init__(self, name: _Optional[str] = ..., tools: _Optional[_Iterable[_Union[Tool, _Mapping]]] = ..., types: _Optional[_Iterable[_Union[Type, _Mapping]]] = ..., hosts: _Optional[_Iterable[_Union[ToolHost, _Mapping]]] = ..., update_time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class ToolHost(_message.Message):
    __slots__ = ("process_id", "replica", "capacity", "outdated", "identity")
    PROCESS_ID_FIELD_NUMBER: _ClassVar[int]
    REPLICA_FIELD_NUMBER: _ClassVar[int]
    CAPACITY_FIELD_NUMBER: _ClassVar[int]
    OUTDATED_FIELD_NUMBER: _ClassVar[int]
    IDENTITY_FIELD_NUMBER: _ClassVar[int]
    process_id: str
    replica: str
    capacity: int
    outdated: bool
    identity: str
    def __init__(self, process_id: _Optional[str] = ..., replica: _Optional[str] = ..., capacity: _Optional[int] = ..., outdated: _Optional[bool] = ..., identity: _Optional[str] = ...) -> None: ...

class ListToolsetsRequest(_message.Message):
    __slots__ = ("page_size", "page_token")
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    page_size: int
    page_token: str
    def __init__(self, page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListToolsetsResponse(_message.Message):
    __slots__ = ("toolsets", "next_page_token")
    TOOLSETS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    toolsets: _containers.RepeatedCompositeFieldContainer[Toolset]
    next_page_token: str
    def __init__(self, toolsets: _Optional[_Iterable[_Union[Toolset, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...
