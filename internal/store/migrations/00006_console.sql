-- +goose Up
-- github_token is sealed with the session's cookie, of which only a hash is here.
CREATE TABLE console_sessions (
    hash         TEXT   PRIMARY KEY,
    account_id   BIGINT NOT NULL, -- 0 for the admin key
    expires_at   BIGINT NOT NULL,
    github_token {{.Blob}}
);
CREATE INDEX console_sessions_by_account ON console_sessions (account_id, expires_at);

-- The latest check of the whole audit chain. seq and hash are the last head that held.
CREATE TABLE console_chain (
    seq        BIGINT NOT NULL,
    hash       TEXT   NOT NULL,
    checked_at BIGINT,
    problem    TEXT   NOT NULL
);
INSERT INTO console_chain (seq, hash, problem) VALUES (0, '', '');

CREATE INDEX runs_by_repository ON runs (repository_id, seq);
CREATE INDEX runs_by_state ON runs (state, seq);
CREATE INDEX runs_by_repository_and_state ON runs (repository_id, state, seq);
CREATE INDEX deliveries_by_issue ON deliveries (repository_id, issue);
CREATE INDEX deliveries_by_pull_request ON deliveries (repository_id, pull_request);

CREATE INDEX audit_by_action ON audit_log (action, seq);
CREATE INDEX audit_by_outcome ON audit_log (outcome, seq);
CREATE INDEX audit_by_actor ON audit_log (actor, seq);
CREATE INDEX audit_by_subject ON audit_log (subject, seq);
-- By the "#7" that ends a subject, which outlasts a repository's name.
CREATE INDEX audit_by_thread ON audit_log (repository_id, substr(subject, length(rtrim(subject, '0123456789'))), seq)
    WHERE subject LIKE '%#%';

-- Every 256th record sums up the block that it ends, so that the other 255
-- write nothing here. audit_blocks leads from a time to sequence numbers,
-- whatever the clocks did; audit_counts is what plots are drawn from.
CREATE TABLE audit_blocks (
    last_seq BIGINT PRIMARY KEY,
    earliest BIGINT NOT NULL,
    latest   BIGINT NOT NULL
);
CREATE TABLE audit_counts (
    span          BIGINT NOT NULL, -- an hour or a day, in microseconds
    start         BIGINT NOT NULL,
    outcome       TEXT   NOT NULL,
    repository_id BIGINT NOT NULL,
    n             BIGINT NOT NULL,
    PRIMARY KEY (span, start, outcome, repository_id)
){{if not .Postgres}} WITHOUT ROWID{{end}};

-- +goose StatementBegin
{{if .Postgres -}}
CREATE FUNCTION audit_sum_up() RETURNS trigger LANGUAGE plpgsql AS $$
{{- else -}}
CREATE TRIGGER audit_sum_up AFTER INSERT ON audit_log WHEN NEW.seq % 256 = 0
{{- end}}
BEGIN
    INSERT INTO audit_blocks (last_seq, earliest, latest)
    SELECT NEW.seq, min(at), max(at) FROM audit_log WHERE seq > NEW.seq - 256 AND seq <= NEW.seq
    ON CONFLICT DO NOTHING;
    INSERT INTO audit_counts (span, start, outcome, repository_id, n)
    SELECT span, at - at % span, outcome, repository_id, count(*)
    FROM audit_log, (SELECT 3600000000 AS span UNION ALL SELECT 86400000000) AS spans
    WHERE seq > NEW.seq - 256 AND seq <= NEW.seq AND outcome <> 'noted'
    GROUP BY 1, 2, 3, 4
    ON CONFLICT (span, start, outcome, repository_id) DO UPDATE SET n = audit_counts.n + excluded.n;
{{- if .Postgres}}
    RETURN NULL;
END $$;
CREATE TRIGGER audit_sum_up AFTER INSERT ON audit_log FOR EACH ROW WHEN (NEW.seq % 256 = 0) EXECUTE FUNCTION audit_sum_up();
{{- else}}
END;
{{- end}}
-- +goose StatementEnd
