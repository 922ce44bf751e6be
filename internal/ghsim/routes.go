package ghsim

type route struct {
	pattern pattern
	need    need
	handle  func(*call) reply
	content bool // it counts against the limits on creating content
}

func on(text string, n need, handle func(*call) reply) route {
	return route{pattern: parsePattern(text), need: n, handle: handle}
}

func (r route) creatingContent() route {
	r.content = true
	return r
}

var (
	anyone   = need{}
	asApp    = need{app: true}
	asPerson = need{person: true}

	probing       = need{permissions: []string{"metadata"}, level: Read, role: Write, collaborator: true}
	readThread    = reading("issues", "pull_requests")
	writeThread   = writing("issues", "pull_requests").openTo(Read)
	readPulls     = reading("pull_requests")
	discussInPull = writing("pull_requests").openTo(Read)
)

// The first route that matches serves a request.
var apiRoutes = []route{
	on("GET /repos/*/*/collaborators/{login}/permission", probing, getPermission),
	on("GET /repos/*/*/collaborators", probing, listCollaborators),
	on("GET /repos/*/*", reading("metadata"), getRepo),
	on("GET /repos/*/*/installation", asApp, getRepoInstallation),
	on("GET /repos/*/*/contents/{path...}", reading("contents"), getContents),

	on("GET /repos/*/*/issues/comments/{id}", readThread, onComment(getComment)),
	on("PATCH /repos/*/*/issues/comments/{id}", writeThread, onComment(editComment)),
	on("DELETE /repos/*/*/issues/comments/{id}", writeThread, onComment(deleteComment)),
	on("POST /repos/*/*/issues/comments/{id}/reactions", writeThread, onComment(reactToComment)).creatingContent(),
	on("GET /repos/*/*/issues/{issue}", readThread, getIssue),
	on("GET /repos/*/*/issues/{issue}/comments", readThread, listIssueComments),
	on("POST /repos/*/*/issues/{issue}/comments", writeThread, createIssueComment).creatingContent(),
	on("POST /repos/*/*/issues/{issue}/reactions", writeThread, reactToIssue).creatingContent(),
	on("GET /repos/*/*/issues/{issue}/timeline", readThread, listTimeline),
	on("GET /repos/*/*/issues/{issue}/sub_issues", reading("issues"), listSubIssues),
	on("GET /repos/*/*/issues/{issue}/labels", readThread, listIssueLabels),
	on("POST /repos/*/*/issues/{issue}/labels", writeThread.openTo(Triage), addLabels),
	on("DELETE /repos/*/*/issues/{issue}/labels/{name...}", writeThread.openTo(Triage), removeLabel),
	on("GET /repos/*/*/labels", readThread, listRepoLabels),
	on("POST /repos/*/*/labels", writeThread.openTo(Write), createLabel),
	on("GET /repos/*/*/labels/{name...}", readThread, getLabel),

	on("GET /repos/*/*/pulls/comments/{id}", readPulls, onComment(getComment)),
	on("PATCH /repos/*/*/pulls/comments/{id}", discussInPull, onComment(editComment)),
	on("DELETE /repos/*/*/pulls/comments/{id}", discussInPull, onComment(deleteComment)),
	on("POST /repos/*/*/pulls/comments/{id}/reactions", discussInPull, onComment(reactToComment)).creatingContent(),
	on("GET /repos/*/*/pulls", readPulls, listPulls),
	on("POST /repos/*/*/pulls", discussInPull, createPull).creatingContent(),
	on("GET /repos/*/*/pulls/{pull}", reading("pull_requests", "contents"), getPull),
	on("GET /repos/*/*/pulls/{pull}/files", readPulls, listPullFiles),
	on("GET /repos/*/*/pulls/{pull}/reviews", readPulls, listReviews),
	on("POST /repos/*/*/pulls/{pull}/reviews", discussInPull, createReview).creatingContent(),
	on("GET /repos/*/*/pulls/{pull}/comments", readPulls, listInlineComments),
	on("POST /repos/*/*/pulls/{pull}/comments", discussInPull, createInlineComment).creatingContent(),
	on("POST /repos/*/*/pulls/{pull}/comments/{id}/replies", discussInPull, createReply).creatingContent(),

	on("POST /repos/*/*/statuses/{sha}", writing("statuses"), createStatus),
	on("GET /repos/*/*/commits/{ref...}/statuses", reading("statuses"), listStatuses),
	on("GET /repos/*/*/commits/{ref...}/status", reading("statuses"), getCombinedStatus),
	on("GET /repos/*/*/commits/{ref...}/check-runs", reading("checks"), listCheckRuns),
	on("GET /repos/*/*/commits/{ref...}/pulls", readPulls, listCommitPulls),

	on("GET /repos/*/*/branches/{branch...}", reading("contents"), getBranch),
	on("GET /repos/*/*/rules/branches/{branch...}", reading("metadata"), listBranchRules),
	on("GET /repos/*/*/compare/{range...}", reading("contents"), compare),
	on("GET /repos/*/*/git/ref/heads/{branch...}", reading("contents"), getRef),
	on("POST /repos/*/*/git/refs", writing("contents"), createRef),
	on("PATCH /repos/*/*/git/refs/heads/{branch...}", writing("contents"), updateRef),
	on("DELETE /repos/*/*/git/refs/heads/{branch...}", writing("contents"), deleteRef),

	on("GET /repos/*/*/actions/workflows/{workflow}", reading("actions"), getWorkflow),
	on("POST /repos/*/*/actions/workflows/{workflow}/dispatches", writing("actions"), dispatchWorkflow),
	on("GET /repos/*/*/actions/runs/{id}", reading("actions"), onWorkflowRun(getWorkflowRun)),
	on("POST /repos/*/*/actions/runs/{id}/cancel", writing("actions"), onWorkflowRun(cancelWorkflowRun)),

	on("GET /app", asApp, getApp),
	on("GET /app/installations", asApp, listInstallations),
	on("GET /app/installations/{id}", asApp, getInstallation),
	on("POST /app/installations/{id}/access_tokens", asApp, createInstallationToken),
	on("GET /orgs/{login}/installation", asApp, getAccountInstallation),
	on("GET /users/{login}/installation", asApp, getAccountInstallation),
	on("GET /app/hook/config", asApp, getHookConfig),
	on("PATCH /app/hook/config", asApp, updateHookConfig),
	on("GET /app/hook/deliveries", asApp, listDeliveries),
	on("GET /app/hook/deliveries/{id}", asApp, getDelivery),
	on("POST /app/hook/deliveries/{id}/attempts", asApp, redeliver),
	on("GET /installation/repositories", anyone, listInstallationRepos),
	on("DELETE /installation/token", anyone, revokeInstallationToken),
	on("GET /users/{login}", anyone, getUser),
	on("POST /app-manifests/{code}/conversions", anyone, convertManifest),
	on("GET /user", asPerson, getSelf),
	on("GET /user/installations", asPerson, listUserInstallations),
	on("GET /user/installations/{id}/repositories", asPerson, listUserRepos),
}

var webRoutes = []route{
	on("GET "+issuerPath+"/.well-known/openid-configuration", anyone, getDiscovery),
	on("GET "+issuerPath+"/.well-known/jwks", anyone, getKeys),
	on("GET "+issuerPath+"/request", anyone, requestOIDCToken),

	on("POST /settings/apps/new", anyone, registerApp),
	on("POST /organizations/{org}/settings/apps/new", anyone, registerApp),
	on("/apps/{slug}/installations/new", anyone, installApp),
	on("/login/oauth/authorize", anyone, authorizeUser),
	on("POST /login/oauth/access_token", anyone, exchangeCode),

	on("GET /{owner}/{name}/info/refs", anyone, serveGit),
	on("POST /{owner}/{name}/{service}", anyone, serveGit),
}

func (c *call) routeWeb() reply {
	if route := c.find(webRoutes); route != nil {
		return route.handle(c)
	}
	return plain(404, "Not Found")
}
