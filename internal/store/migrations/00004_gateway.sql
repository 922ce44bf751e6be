-- +goose Up
-- version rises with every change that could alter a decision, so that a
-- replica can tell in one read whether what it holds in memory is current.
CREATE TABLE gateway_companies (
    id         TEXT PRIMARY KEY,
    name       TEXT   NOT NULL,
    version    BIGINT NOT NULL,
    created_at BIGINT NOT NULL
);

-- A company's configuration is read whole, so each piece is one JSON document.
CREATE TABLE gateway_applications (
    seq        {{.Serial}},
    id         TEXT NOT NULL UNIQUE,
    company_id TEXT NOT NULL REFERENCES gateway_companies (id),
    doc        TEXT NOT NULL
);
CREATE INDEX gateway_applications_by_company ON gateway_applications (company_id, seq);

CREATE TABLE gateway_connections (
    seq        {{.Serial}},
    id         TEXT NOT NULL UNIQUE,
    company_id TEXT NOT NULL REFERENCES gateway_companies (id),
    refresh_at BIGINT NOT NULL DEFAULT 0,
    doc        TEXT NOT NULL
);
CREATE INDEX gateway_connections_by_company ON gateway_connections (company_id, seq);
CREATE INDEX gateway_connections_due ON gateway_connections (refresh_at);

CREATE TABLE gateway_catalog (
    seq           {{.Serial}},
    id            TEXT NOT NULL UNIQUE,
    company_id    TEXT NOT NULL REFERENCES gateway_companies (id),
    connection_id TEXT NOT NULL,
    doc           TEXT NOT NULL
);
CREATE INDEX gateway_catalog_by_connection ON gateway_catalog (connection_id, seq);
CREATE INDEX gateway_catalog_by_company ON gateway_catalog (company_id, seq);

CREATE TABLE gateway_profiles (
    seq        {{.Serial}},
    id         TEXT NOT NULL UNIQUE,
    company_id TEXT NOT NULL REFERENCES gateway_companies (id),
    doc        TEXT NOT NULL
);
CREATE INDEX gateway_profiles_by_company ON gateway_profiles (company_id, seq);

CREATE TABLE gateway_policies (
    seq        {{.Serial}},
    id         TEXT NOT NULL UNIQUE,
    company_id TEXT NOT NULL REFERENCES gateway_companies (id),
    doc        TEXT NOT NULL
);
CREATE INDEX gateway_policies_by_company ON gateway_policies (company_id, seq);

CREATE TABLE gateway_sessions (
    id         TEXT PRIMARY KEY,
    company_id TEXT   NOT NULL REFERENCES gateway_companies (id),
    token_hash TEXT   NOT NULL UNIQUE,
    caller     TEXT   NOT NULL,
    expires_at BIGINT NOT NULL,
    revoked_at BIGINT
);

CREATE TABLE gateway_requests (
    seq           {{.Serial}},
    id            TEXT    NOT NULL UNIQUE,
    company_id    TEXT    NOT NULL REFERENCES gateway_companies (id),
    repository_id BIGINT  NOT NULL,
    run_id        TEXT    NOT NULL,
    scope         TEXT    NOT NULL, -- the run or session that may collect the answer
    call_key      TEXT    NOT NULL, -- equal for repeats of one call
    trust_key     TEXT    NOT NULL, -- equal for calls that one trust rule would cover
    automatic     BOOLEAN NOT NULL, -- allowed without asking, and kept for its idempotency key
    status        TEXT    NOT NULL,
    expires_at    BIGINT  NOT NULL,
    delivered_at  BIGINT,
    doc           TEXT    NOT NULL,
    arguments     {{.Blob}} NOT NULL,
    result        {{.Blob}}
);
CREATE INDEX gateway_requests_by_call ON gateway_requests (scope, call_key, seq);
CREATE INDEX gateway_requests_by_scope ON gateway_requests (scope, status, seq);
CREATE INDEX gateway_requests_by_trust ON gateway_requests (trust_key);
CREATE INDEX gateway_requests_by_status ON gateway_requests (status, seq);
CREATE INDEX gateway_requests_by_company ON gateway_requests (company_id, seq);
CREATE INDEX gateway_requests_by_run ON gateway_requests (run_id, seq);

-- One row for each call that a rate limit counted, numbered within its bucket.
CREATE TABLE gateway_rate_hits (
    bucket     TEXT   NOT NULL,
    n          BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    PRIMARY KEY (bucket, n)
);
CREATE INDEX gateway_rate_hits_by_expiry ON gateway_rate_hits (expires_at);
