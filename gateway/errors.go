package gateway

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"unicode"
	"unicode/utf8"

	"sallyport/gateway/internal/upstream"
	"sallyport/gateway/policy"
)

// ReasonCode names the cause of an answer, for programs. Those of a decision
// are in package policy.
type ReasonCode = policy.Reason

// The reason codes that do not come from a decision.
const (
	InvalidInput     ReasonCode = "invalid_input"
	InvalidArguments ReasonCode = "invalid_arguments"
	NotFound         ReasonCode = "not_found"
	Conflict         ReasonCode = "conflict"
	Unavailable      ReasonCode = "unavailable"
	AdminKeyRequired ReasonCode = "admin_key_required"
	SecretKeyMissing ReasonCode = "secret_key_required"
	SecretKeyChanged ReasonCode = "secret_key_changed"

	SessionInvalid ReasonCode = "session_invalid"
	SessionExpired ReasonCode = "session_expired"
	SessionRevoked ReasonCode = "session_revoked"
	RunInactive    ReasonCode = "run_inactive"

	ApprovalRequired  ReasonCode = "approval_required"
	TooManyRequests   ReasonCode = "too_many_pending_requests"
	RequestNotFound   ReasonCode = "action_request_not_found"
	ActionApproved    ReasonCode = "action_approved"
	ActionDeclined    ReasonCode = "action_declined"
	ActionExpired     ReasonCode = "action_expired"
	ActionNotPending  ReasonCode = "action_not_pending"
	ActionNotApproved ReasonCode = "action_not_approved"
	ActionInProgress  ReasonCode = "action_in_progress"
	ActionReplayed    ReasonCode = "action_replayed"
	ActionSuperseded  ReasonCode = "action_superseded"
	ScopeMismatch     ReasonCode = "action_scope_mismatch"
	ToolMismatch      ReasonCode = "action_tool_mismatch"
	ArgumentsMismatch ReasonCode = "signed_arguments_mismatch"
	TargetChanged     ReasonCode = "approved_tool_target_changed"
	DefinitionChanged ReasonCode = "definition_changed"

	ToolCompleted   ReasonCode = "tool_completed"
	ToolError       ReasonCode = "tool_error"            // the tool or its server answered with an error
	ToolUnreachable ReasonCode = "tool_unreachable"      // the call certainly did not arrive
	ToolFailed      ReasonCode = "tool_execution_failed" // it may have arrived
	ToolTimeout     ReasonCode = "tool_timeout"
	OutcomeUnknown  ReasonCode = "outcome_unknown"
	DiscoveryFailed ReasonCode = "discovery_failed"
)

// Error is a refusal whose message is fit to show to whoever asked. Any other
// error from this package means that the gateway could not tell.
type Error struct {
	Status  int        `json:"-"` // the HTTP status
	Code    ReasonCode `json:"reasonCode"`
	Message string     `json:"message"`

	ActionRequestID   string `json:"actionRequestId,omitempty"`
	InvocationID      string `json:"invocationId,omitempty"`
	ArgumentsHash     string `json:"argumentsHash,omitempty"`
	Instructions      string `json:"instructions,omitempty"`
	RetryAfterSeconds int    `json:"retryAfterSeconds,omitempty"`
	// Result is the tool's own, if it reported an error.
	Result json.RawMessage `json:"result,omitempty"`

	rpc *upstream.RPCError
}

func (e *Error) Error() string { return e.Message }

func refusal(status int, code ReasonCode, format string, args ...any) *Error {
	return &Error{Status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) error {
	return refusal(http.StatusUnprocessableEntity, InvalidInput, format, args...)
}

// check returns the first of problems as a refusal of the input.
func check(problems ...error) error {
	for _, problem := range problems {
		if problem != nil {
			return invalid("%v", problem)
		}
	}
	return nil
}

func notFound(what, id string) error {
	return refusal(http.StatusNotFound, NotFound, "there is no %s %.60q", what, id)
}

// checkText refuses what is too long, or no line of text.
func checkText(field, value string, limit int) error {
	if len(value) > limit || !utf8.ValidString(value) || strings.ContainsFunc(value, unicode.IsControl) {
		return fmt.Errorf("%s must be one line of at most %d bytes", field, limit)
	}
	return nil
}

func checkName(field, value string) error {
	if strings.TrimSpace(value) == "" {
		return fmt.Errorf("%s is required", field)
	}
	return checkText(field, value, maxNameBytes)
}

func checkRange(field string, value, low, high int) error {
	if value < low || value > high {
		return fmt.Errorf("%s is %d: want %d to %d", field, value, low, high)
	}
	return nil
}

const (
	maxNameBytes        = 200
	maxDescriptionBytes = 2000
)

// assign sets a field that an update gives.
func assign[T any](field, given *T) {
	if given != nil {
		*field = *given
	}
}
