-- +goose Up
CREATE TABLE repositories (
    id              BIGINT PRIMARY KEY,
    installation_id BIGINT NOT NULL,
    owner           TEXT   NOT NULL,
    name            TEXT   NOT NULL,
    default_branch  TEXT   NOT NULL,
    config          TEXT -- as last read; it decides nobody's access
);

CREATE INDEX repositories_by_name ON repositories (lower(owner), lower(name));

-- Webhooks that needed work. The key stays for good, so that a replay is
-- recognised at any age; the content goes with retention.
CREATE TABLE events (
    id            {{.Serial}},
    key           TEXT    NOT NULL UNIQUE,
    received_at   BIGINT  NOT NULL,
    repository_id BIGINT  NOT NULL,
    number        BIGINT  NOT NULL,
    sender_id     BIGINT  NOT NULL,
    stranger      BOOLEAN NOT NULL,
    done          BOOLEAN NOT NULL DEFAULT FALSE,
    content       TEXT
);
CREATE INDEX events_waiting ON events (repository_id, number, stranger, id) WHERE NOT done;
CREATE INDEX events_by_thread ON events (repository_id, number, received_at);
CREATE INDEX events_kept ON events (received_at) WHERE done AND content IS NOT NULL;

-- Deliveries that we asked GitHub to send again, and when each was first sent.
CREATE TABLE missed_deliveries (
    guid     TEXT   PRIMARY KEY,
    sent_at  BIGINT NOT NULL,
    asked_at BIGINT NOT NULL,
    asks     BIGINT NOT NULL
);

-- People once seen to have write access. It picks the share of the rate limit
-- that their next probe is charged to, and never stands in for the probe.
CREATE TABLE writers (
    installation_id BIGINT NOT NULL,
    account_id      BIGINT NOT NULL,
    PRIMARY KEY (installation_id, account_id)
);

CREATE TABLE edits (
    repository_id BIGINT NOT NULL,
    number        BIGINT NOT NULL,
    part          TEXT   NOT NULL,
    part_id       BIGINT NOT NULL,
    at            BIGINT NOT NULL,
    editor        TEXT   NOT NULL,
    PRIMARY KEY (repository_id, number, part, part_id)
);

CREATE TABLE pushes (
    id            {{.Serial}},
    repository_id BIGINT NOT NULL,
    number        BIGINT NOT NULL,
    at            BIGINT NOT NULL,
    before_sha    TEXT   NOT NULL,
    sha           TEXT   NOT NULL,
    pusher        TEXT   NOT NULL
);
CREATE INDEX pushes_by_thread ON pushes (repository_id, number);
CREATE INDEX pushes_by_commit ON pushes (repository_id, sha);

-- What each pull request has earned on a commit. A merge-queue commit holds
-- copies, whose source_sha is the pull request's head.
CREATE TABLE verdicts (
    repository_id BIGINT NOT NULL,
    sha           TEXT   NOT NULL,
    context       TEXT   NOT NULL,
    number        BIGINT NOT NULL,
    source_sha    TEXT   NOT NULL,
    state         TEXT   NOT NULL,
    description   TEXT   NOT NULL,
    url           TEXT   NOT NULL,
    run_id        TEXT   NOT NULL,
    PRIMARY KEY (repository_id, sha, context, number)
);
CREATE INDEX verdicts_by_thread ON verdicts (repository_id, number, source_sha);

-- The commits of merge queues, and what each is built on.
CREATE TABLE queue_commits (
    repository_id BIGINT NOT NULL,
    sha           TEXT   NOT NULL,
    base_sha      TEXT   NOT NULL,
    PRIMARY KEY (repository_id, sha)
);

-- What GitHub was last told.
CREATE TABLE statuses (
    repository_id BIGINT  NOT NULL,
    sha           TEXT    NOT NULL,
    context       TEXT    NOT NULL,
    posted        TEXT    NOT NULL DEFAULT '',
    in_doubt      BOOLEAN NOT NULL DEFAULT FALSE,
    overwritten   BOOLEAN NOT NULL DEFAULT FALSE,
    PRIMARY KEY (repository_id, sha, context)
);

-- Comments and reviews to post. The content goes once that is done.
CREATE TABLE posts (
    id         TEXT   PRIMARY KEY,
    created_at BIGINT NOT NULL,
    content    TEXT
);

-- Moments that the service has to remember, by name.
CREATE TABLE marks (
    name TEXT   PRIMARY KEY,
    at   BIGINT NOT NULL
);

-- Outages that a thread has been told of.
CREATE TABLE notices (
    repository_id BIGINT NOT NULL,
    number        BIGINT NOT NULL,
    topic         TEXT   NOT NULL,
    at            BIGINT NOT NULL,
    PRIMARY KEY (repository_id, number, topic)
);
