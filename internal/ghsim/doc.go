// Package ghsim is a simulated GitHub, served over HTTP on loopback. The demo,
// the end-to-end tests and the benchmarks share it.
//
// A story sets the scene, lets people act, and looks at what an App did:
//
//	hub := ghsim.New(ghsim.Options{})
//	defer hub.Close()
//
//	maintainer, stranger := hub.User("maintainer"), hub.User("stranger")
//	repo := hub.Organization("acme").NewRepo(ghsim.RepoConfig{Name: "widgets"})
//	repo.Grant(maintainer, ghsim.Write)
//
//	app := hub.NewApp(ghsim.AppConfig{Slug: "gatekeeper", WebhookSecret: "secret"})
//	app.Install(repo.Owner, ghsim.InstallConfig{})
//	// Start the App with hub.APIURL, app.ID and app.PrivateKey(). Then:
//	app.SetWebhookURL(url)
//
//	pr := repo.OpenPull(maintainer, ghsim.PullConfig{Title: "Fix the parser"})
//	hub.Silently(func() { pr.Comment(stranger, "no webhook tells of this") })
//	hub.Inject(ghsim.Fault{Route: "GET /**/permission", Status: 502, Times: 1})
//	pr.Comment(maintainer, "/review") // returns once the App has answered the webhook
//
//	err := hub.Wait(ctx, func() bool { return len(repo.WorkflowRuns()) == 1 })
//	state := repo.Status(pr.Head(), "review").State
//
// What people do through these methods is not checked against their roles, and
// sends its webhooks before it returns. What clients do through the API is
// checked, and sends its webhooks in the background. As on GitHub, anyone may
// read a public repository, so a missing read permission shows only on a
// private one.
//
// A browser can register an App from a manifest, install it and sign in. Each
// page has buttons named "choice", whose value is "create" or an account's login.
//
// Everything is safe for concurrent use. Comments, reviews, statuses, tokens and
// runs are returned as copies. A story that cannot be told, such as a push to a
// branch of a deleted fork, panics.
package ghsim
