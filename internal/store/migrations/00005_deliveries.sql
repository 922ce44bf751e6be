-- +goose Up
-- The document is the delivery. The other columns repeat what is searched by.
CREATE TABLE deliveries (
    id            TEXT    PRIMARY KEY,
    repository_id BIGINT  NOT NULL,
    issue         BIGINT  NOT NULL,
    pull_request  BIGINT  NOT NULL,
    head_sha      TEXT    NOT NULL,
    closed        BOOLEAN NOT NULL,
    version       BIGINT  NOT NULL,
    document      TEXT    NOT NULL
);
CREATE UNIQUE INDEX deliveries_open ON deliveries (repository_id, issue) WHERE NOT closed;
