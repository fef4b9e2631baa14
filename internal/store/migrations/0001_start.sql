-- Both databases run this text: see dialect.ddl. Times are Unix microseconds, and 0 is none.
-- Names are unique within a tenant. The IDs of runs, replicas and streams are ours, and unique among all.

-- A release that knows fewer migrations than this must not use the database.
CREATE TABLE schema_floor (version BIGINT NOT NULL);
INSERT INTO schema_floor VALUES (1);

CREATE TABLE replicas (
    id TEXT PRIMARY KEY,
    beat_time BIGINT NOT NULL
);

CREATE TABLE sources (
    tenant TEXT NOT NULL,
    digest TEXT NOT NULL,
    use_time BIGINT NOT NULL,
    bytes BYTEA,
    PRIMARY KEY (tenant, digest)
);

CREATE TABLE programs (
    tenant TEXT NOT NULL,
    name TEXT NOT NULL,
    latest BIGINT NOT NULL,
    PRIMARY KEY (tenant, name)
);

CREATE TABLE revisions (
    tenant TEXT NOT NULL,
    program TEXT NOT NULL,
    number BIGINT NOT NULL,
    source TEXT NOT NULL,
    who TEXT NOT NULL,
    create_time BIGINT NOT NULL,
    PRIMARY KEY (tenant, program, number)
);
CREATE INDEX revisions_by_source ON revisions (source, tenant);

CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    tenant TEXT NOT NULL,
    state TEXT NOT NULL,
    replica TEXT NOT NULL,
    epoch BIGINT NOT NULL,
    -- Random for each lease, to tell whether a transaction of unknown outcome granted it.
    ticket BIGINT NOT NULL,
    last_commit BIGINT NOT NULL DEFAULT 0,
    last_entry BIGINT NOT NULL DEFAULT 0,
    last_event BIGINT NOT NULL DEFAULT 0,
    takeovers BIGINT NOT NULL DEFAULT 0,
    request_id TEXT NOT NULL,
    request_digest TEXT NOT NULL,
    source TEXT NOT NULL,
    program TEXT NOT NULL,
    revision BIGINT NOT NULL,
    query TEXT NOT NULL,
    subject TEXT NOT NULL,
    conversation TEXT NOT NULL,
    create_time BIGINT NOT NULL,
    update_time BIGINT NOT NULL,
    end_time BIGINT NOT NULL DEFAULT 0,
    caller BYTEA,
    labels BYTEA,
    cancel BYTEA,
    usage BYTEA,
    status BYTEA,
    outcome BYTEA
);
CREATE UNIQUE INDEX runs_by_request ON runs (tenant, request_id) WHERE request_id <> '';
CREATE INDEX runs_by_tenant ON runs (tenant, id);
CREATE INDEX runs_by_state ON runs (state, tenant, id);
CREATE INDEX runs_by_subject ON runs (tenant, subject, id) WHERE subject <> '';
CREATE INDEX runs_by_source ON runs (source, tenant);
CREATE INDEX runs_by_end ON runs (end_time) WHERE end_time > 0;

-- Apart from runs, because SQLite writes a whole row at each update.
CREATE TABLE specs (
    run TEXT PRIMARY KEY,
    spec BYTEA
);

-- label is a digest of a key and its value.
CREATE TABLE labels (
    tenant TEXT NOT NULL,
    label TEXT NOT NULL,
    run TEXT NOT NULL,
    PRIMARY KEY (tenant, label, run)
) /* WITHOUT ROWID */;

-- One row holds the events and journal entries of one commit.
CREATE TABLE commits (
    run TEXT NOT NULL,
    last_event BIGINT NOT NULL,
    last_entry BIGINT NOT NULL,
    events BYTEA,
    entries BYTEA,
    PRIMARY KEY (run, last_event, last_entry)
);

-- slot is id, or a digest of it if it is too long for an index.
CREATE TABLE waits (
    tenant TEXT NOT NULL,
    run TEXT NOT NULL,
    slot TEXT NOT NULL,
    id TEXT NOT NULL,
    kind TEXT NOT NULL,
    request TEXT NOT NULL,
    attempt BIGINT NOT NULL,
    target TEXT NOT NULL,
    toolset TEXT NOT NULL,
    tool_schema TEXT NOT NULL,
    file TEXT NOT NULL,
    line BIGINT NOT NULL,
    col BIGINT NOT NULL,
    create_time BIGINT NOT NULL,
    due_time BIGINT NOT NULL,
    last_error TEXT NOT NULL,
    who TEXT NOT NULL,
    host TEXT NOT NULL,
    stream TEXT NOT NULL,
    -- The replica that has the host's stream, and by the database's clock, since when none has.
    replica TEXT NOT NULL,
    detach_time BIGINT NOT NULL DEFAULT 0,
    cause TEXT NOT NULL DEFAULT '',
    answer_time BIGINT NOT NULL DEFAULT 0,
    answer BYTEA,
    payload BYTEA,
    PRIMARY KEY (run, slot)
);
CREATE INDEX waits_to_claim ON waits (tenant, toolset, create_time) WHERE toolset <> '' AND host = '' AND cause = '';
CREATE INDEX waits_by_host ON waits (host) WHERE host <> '' AND cause = '';
CREATE INDEX waits_detached ON waits (detach_time) WHERE detach_time > 0 AND cause = '';

-- place is unique, and sorts by create_time.
CREATE TABLE approvals (
    tenant TEXT NOT NULL,
    run TEXT NOT NULL,
    slot TEXT NOT NULL,
    id TEXT NOT NULL,
    place TEXT NOT NULL,
    tool TEXT NOT NULL,
    file TEXT NOT NULL,
    line BIGINT NOT NULL,
    col BIGINT NOT NULL,
    create_time BIGINT NOT NULL,
    expire_time BIGINT NOT NULL,
    verdict TEXT NOT NULL,
    who TEXT NOT NULL DEFAULT '',
    reason TEXT NOT NULL DEFAULT '',
    decide_time BIGINT NOT NULL DEFAULT 0,
    edit BYTEA,
    arguments BYTEA,
    payload BYTEA,
    PRIMARY KEY (run, slot)
);
CREATE INDEX approvals_by_place ON approvals (tenant, place);
CREATE INDEX approvals_by_verdict ON approvals (verdict, tenant, place);

CREATE TABLE definitions (
    tenant TEXT NOT NULL,
    toolset TEXT NOT NULL,
    digest TEXT NOT NULL,
    register_time BIGINT NOT NULL,
    payload BYTEA,
    PRIMARY KEY (tenant, toolset, digest)
);

CREATE TABLE hosts (
    stream TEXT PRIMARY KEY,
    tenant TEXT NOT NULL,
    who TEXT NOT NULL,
    host TEXT NOT NULL,
    toolset TEXT NOT NULL,
    digest TEXT NOT NULL,
    capacity BIGINT NOT NULL,
    replica TEXT NOT NULL,
    connect_time BIGINT NOT NULL
);
CREATE INDEX hosts_by_toolset ON hosts (tenant, toolset);

-- For quotas: the runs that a replica has only in its memory, and the tokens of each period.
CREATE TABLE unstored_runs (
    replica TEXT NOT NULL,
    tenant TEXT NOT NULL,
    runs BIGINT NOT NULL,
    PRIMARY KEY (replica, tenant)
);

CREATE TABLE spendings (
    tenant TEXT NOT NULL,
    end_time BIGINT NOT NULL,
    tokens BIGINT NOT NULL,
    PRIMARY KEY (tenant, end_time)
);

CREATE TABLE conversations (
    tenant TEXT NOT NULL,
    name TEXT NOT NULL,
    open_run TEXT NOT NULL,
    last_turn BIGINT NOT NULL DEFAULT 0,
    create_time BIGINT NOT NULL,
    update_time BIGINT NOT NULL,
    PRIMARY KEY (tenant, name)
);

CREATE TABLE turns (
    tenant TEXT NOT NULL,
    conversation TEXT NOT NULL,
    number BIGINT NOT NULL,
    run TEXT NOT NULL,
    create_time BIGINT NOT NULL,
    payload BYTEA,
    PRIMARY KEY (tenant, conversation, number)
);
