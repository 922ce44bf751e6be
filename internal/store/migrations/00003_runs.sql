-- +goose Up
-- The document is the run. The other columns repeat what is searched by.
CREATE TABLE runs (
    seq             {{.Serial}},
    id              TEXT    NOT NULL UNIQUE,
    repository_id   BIGINT  NOT NULL,
    number          BIGINT  NOT NULL,
    requester_id    BIGINT  NOT NULL,
    created_at      BIGINT  NOT NULL,
    state           TEXT    NOT NULL,
    ended           BOOLEAN NOT NULL,
    token_hash      TEXT    NOT NULL,
    workflow_run_id BIGINT  NOT NULL,
    document        TEXT    NOT NULL
);
CREATE INDEX runs_by_thread ON runs (repository_id, number, seq);
CREATE INDEX runs_open ON runs (repository_id, number, seq) WHERE NOT ended;
CREATE INDEX runs_by_time ON runs (repository_id, created_at, requester_id);
CREATE INDEX runs_by_token ON runs (token_hash) WHERE token_hash <> '';
CREATE INDEX runs_by_workflow ON runs (repository_id, workflow_run_id) WHERE workflow_run_id <> 0;

-- A run's digests and its report, which go with retention.
CREATE TABLE run_files (
    run_id     TEXT      NOT NULL REFERENCES runs (id),
    name       TEXT      NOT NULL,
    created_at BIGINT    NOT NULL,
    content    {{.Blob}} NOT NULL,
    PRIMARY KEY (run_id, name)
);
CREATE INDEX run_files_by_time ON run_files (created_at);

-- GitHub tokens that are still to be revoked, sealed.
CREATE TABLE run_tokens (
    id         {{.Serial}},
    run_id     TEXT      NOT NULL REFERENCES runs (id),
    expires_at BIGINT    NOT NULL,
    sealed     {{.Blob}} NOT NULL
);
CREATE INDEX run_tokens_by_run ON run_tokens (run_id);

CREATE TABLE read_keys (
    id            TEXT   PRIMARY KEY,
    repository_id BIGINT NOT NULL,
    name          TEXT   NOT NULL,
    hash          TEXT   NOT NULL UNIQUE,
    created_at    BIGINT NOT NULL
);

CREATE TABLE vouches (
    repository_id BIGINT NOT NULL,
    number        BIGINT NOT NULL,
    document      TEXT   NOT NULL,
    PRIMARY KEY (repository_id, number)
);
