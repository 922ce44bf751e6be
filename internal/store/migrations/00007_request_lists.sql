-- +goose Up
-- One for each way in which requests are listed, so that no engine has to guess
-- which of two terms is the rare one.
CREATE INDEX gateway_requests_by_repository ON gateway_requests (repository_id, seq) WHERE NOT automatic;
CREATE INDEX gateway_requests_by_repository_and_status ON gateway_requests (repository_id, status, seq) WHERE NOT automatic;
CREATE INDEX gateway_requests_by_company_and_status ON gateway_requests (company_id, status, seq) WHERE NOT automatic;
