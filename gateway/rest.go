package gateway

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"sallyport/gateway/policy"
)

const (
	mcpPath   = "/mcp"
	toolsPath = "/api/tool-gateway/tools"
	callPath  = toolsPath + "/call"

	adminActor   = "admin"
	maxBodyBytes = MaxArgumentBytes + 64<<10
	bodyTimeout  = 30 * time.Second
)

// Register adds /mcp, the REST routes and /api/openapi.json to mux.
func (g *Gateway) Register(mux *http.ServeMux) {
	mux.Handle(mcpPath, g.mcpHandler())

	config := huma.DefaultConfig("Sallyport tool gateway", cmp.Or(g.version, "dev"))
	config.OpenAPIPath, config.DocsPath, config.SchemasPath, config.CreateHooks = "/api/openapi", "", "", nil
	format := huma.Format{Marshal: writeJSON, Unmarshal: decode}
	config.Formats = map[string]huma.Format{"application/json": format, "json": format}
	config.Components.Schemas = huma.NewMapRegistry("#/components/schemas/", schemaName)
	config.Transformers = []huma.Transformer{restateError}
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{
		"adminKey":    {Type: "http", Scheme: "bearer", Description: "SALLYPORT_ADMIN_KEY"},
		"agentBearer": {Type: "http", Scheme: "bearer", Description: "A gateway or run token."},
		"agentHeader": {Type: "apiKey", In: "header", Name: tokenHeader, Description: "A gateway or run token."},
	}
	api := humago.New(mux, config)

	admin := router{g, api, []map[string][]string{{"adminKey": {}}}, func(r *http.Request) (*principal, error) {
		if !g.adminKey.Matches(bearer(r)) {
			return nil, refusal(http.StatusUnauthorized, AdminKeyRequired, "this route needs SALLYPORT_ADMIN_KEY, set on the server and sent as a bearer token")
		}
		return &principal{}, nil
	}}
	g.connectionRoutes(admin)
	g.ruleRoutes(admin)
	g.approvalRoutes(admin)
	g.agentRoutes(router{g, api, []map[string][]string{{"agentBearer": {}}, {"agentHeader": {}}}, func(r *http.Request) (*principal, error) {
		return g.authenticate(r.Context(), agentToken(r))
	}})
}

// schemaName keeps apart the two types that are called TrustRule.
func schemaName(t reflect.Type, hint string) string {
	if t == reflect.TypeFor[policy.TrustRule]() || t == reflect.TypeFor[*policy.TrustRule]() {
		return "TrustRuleConfig"
	}
	return huma.DefaultSchemaNamer(t, hint)
}

// router adds routes that share one kind of credential.
type router struct {
	g            *Gateway
	api          huma.API
	security     []map[string][]string
	authenticate func(*http.Request) (*principal, error)
}

// exchange is an authenticated HTTP request.
type exchange struct {
	*http.Request
	who *principal
}

type exchangeKey struct{}

func (x exchange) company() string          { return x.PathValue("companyId") }
func (x exchange) id() string               { return x.PathValue("id") }
func (x exchange) query(name string) string { return x.URL.Query().Get(name) }

// limit returns 0 if none is given, and -1, which no list accepts, for no number.
func (x exchange) limit() int {
	if x.query("limit") == "" {
		return 0
	}
	n, err := strconv.Atoi(x.query("limit"))
	if err != nil || n == 0 {
		return -1
	}
	return n
}

type response[T any] struct{ Body T }

// route adds a route without a body. Its pattern is "METHOD /path?query&names".
func route[Out any](r router, pattern, id, summary string, handle func(context.Context, exchange) (Out, error)) {
	huma.Register(r.api, r.operation(pattern, id, summary), func(ctx context.Context, _ *struct{}) (*response[Out], error) {
		out, err := handle(ctx, ctx.Value(exchangeKey{}).(exchange))
		return &response[Out]{out}, r.g.restError(ctx, err)
	})
}

// routeWith adds a route with a JSON body. An absent one is an empty object.
func routeWith[In, Out any](r router, pattern, id, summary string, handle func(context.Context, exchange, In) (Out, error)) {
	huma.Register(r.api, r.operation(pattern, id, summary), func(ctx context.Context, in *struct{ Body *In }) (*response[Out], error) {
		out, err := handle(ctx, ctx.Value(exchangeKey{}).(exchange), *cmp.Or(in.Body, new(In)))
		return &response[Out]{out}, r.g.restError(ctx, err)
	})
}

var pathParameter = regexp.MustCompile(`\{(\w+)\}`)

func (r router) operation(pattern, id, summary string) huma.Operation {
	method, target, _ := strings.Cut(pattern, " ")
	path, query, _ := strings.Cut(target, "?")
	queryNames := strings.FieldsFunc(query, func(r rune) bool { return r == '&' })
	failure := r.api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[errorBody](), true, "")
	op := huma.Operation{
		OperationID: id, Method: method, Path: path, Summary: summary, Security: r.security,
		MaxBodyBytes: maxBodyBytes, BodyReadTimeout: bodyTimeout,
		// The methods check their input, so that the console is held to the same rules.
		SkipValidateBody: true,
		Middlewares:      huma.Middlewares{r.guard(queryNames)},
		Responses: map[string]*huma.Response{
			"default": {Description: "A refusal.", Content: map[string]*huma.MediaType{"application/json": {Schema: failure}}},
		},
	}
	if strings.HasPrefix(id, "create-") {
		op.DefaultStatus = http.StatusCreated
	}
	for _, match := range pathParameter.FindAllStringSubmatch(path, -1) {
		op.Parameters = append(op.Parameters, &huma.Param{Name: match[1], In: "path", Required: true, Schema: &huma.Schema{Type: huma.TypeString}})
	}
	for _, name := range queryNames {
		op.Parameters = append(op.Parameters, &huma.Param{Name: name, In: "query", Schema: &huma.Schema{Type: huma.TypeString}})
	}
	return op
}

// guard checks the credential before any of the body is read.
func (r router) guard(queryNames []string) func(huma.Context, func(huma.Context)) {
	return func(ctx huma.Context, next func(huma.Context)) {
		request, _ := humago.Unwrap(ctx)
		ctx.SetHeader("Cache-Control", "no-store")
		who, err := r.authenticate(request)
		for name := range request.URL.Query() {
			if err == nil {
				err = check(policy.OneOf("a query parameter", name, queryNames...))
			}
		}
		if err == nil {
			next(huma.WithValue(ctx, exchangeKey{}, exchange{request, who}))
			return
		}
		body := newStatusError(r.g.refusalFor(ctx.Context(), err))
		if body.Status == http.StatusUnauthorized {
			ctx.SetHeader("WWW-Authenticate", `Bearer realm="sallyport"`)
		}
		ctx.SetHeader("Content-Type", "application/json")
		ctx.SetStatus(body.Status)
		_ = r.api.Marshal(ctx.BodyWriter(), "application/json", body) // a caller that has left cannot be told
	}
}

// errorBody is an Error as the routes send it.
type errorBody struct {
	Name ReasonCode `json:"error" doc:"The same as reasonCode."`
	Error
}

// statusError is an errorBody that a handler can return.
type statusError struct{ errorBody }

func newStatusError(e *Error) *statusError { return &statusError{errorBody{e.Code, *e}} }

func (e *statusError) Error() string { return e.Message }

// GetStatus implements huma.StatusError.
func (e *statusError) GetStatus() int { return e.Status }

func (g *Gateway) restError(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	body := newStatusError(g.refusalFor(ctx, err))
	if body.RetryAfterSeconds > 0 {
		return huma.ErrorWithHeaders(body, http.Header{"Retry-After": {strconv.Itoa(body.RetryAfterSeconds)}})
	}
	return body
}

// restateError gives huma's own errors our shape. They would quote the whole
// body, credentials and all.
func restateError(ctx huma.Context, _ string, body any) (any, error) {
	model, ok := body.(*huma.ErrorModel)
	if !ok {
		return body, nil
	}
	message := model.Detail
	if len(model.Errors) > 0 {
		message = model.Errors[0].Message
	}
	if strings.HasPrefix(message, huma.ErrUnknownContentType.Error()) {
		message = "the header Content-Type must be application/json"
	}
	ctx.SetHeader("Content-Type", "application/json")
	return newStatusError(&Error{Code: InvalidInput, Message: message}), nil
}

func writeJSON(w io.Writer, v any) error {
	body, err := encode(v)
	if err == nil {
		_, err = w.Write(append(body, '\n'))
	}
	return err
}
