package setup

import (
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/internal/browsertest"
	"sallyport/internal/ghsim"
)

func TestInABrowser(t *testing.T) {
	browser := browsertest.New(t)
	s := newScene(t)
	s.options.File += `<img src=x onerror="alert(1)">`
	r := s.start()
	press := func(selector string) int64 {
		t.Helper()
		response, err := chromedp.RunResponse(browser, chromedp.Click(chromedp.CSS(selector)))
		require.NoError(t, err)
		return response.Status
	}
	read := func(expression string) string {
		t.Helper()
		value, err := chromedp.Run(browser, chromedp.Evaluate[string](expression))
		require.NoError(t, err)
		return value
	}
	const text, create = "document.body.innerText", "button[value=create]"

	require.NoError(t, chromedp.Do(browser, chromedp.Navigate(r.link)))
	assert.Contains(t, read(text), s.options.File, "a path stays text")
	assert.Equal(t, "672px", read("getComputedStyle(document.body).maxWidth"), "the policy admits the page's style")
	press("#register-gatekeeper")
	assert.Contains(t, read(text), "Create GitHub App for acme")
	assert.EqualValues(t, 200, press(create))

	// The agent App's code expires, and its name is then taken.
	press("#register-agent")
	s.hub.Inject(ghsim.Fault{Route: "POST /app-manifests/**", Status: 404, Times: 1})
	assert.EqualValues(t, 410, press(create))
	assert.Contains(t, read(text), "GitHub's code has expired")
	press("#register-agent")
	require.NoError(t, chromedp.Do(browser, chromedp.SetValue(chromedp.CSS("input[name=name]"), "Acme Agent")))
	assert.EqualValues(t, 200, press(create))

	result, err := r.wait()
	require.NoError(t, err)
	assert.Equal(t, result.Workflow, read("document.querySelector('pre').textContent"))
	links := []string{read("document.querySelector('#install-gatekeeper').href"), read("document.querySelector('#install-agent').href")}
	for _, link := range links {
		require.NoError(t, chromedp.Do(browser, chromedp.Navigate(link)))
		press("button[value=acme]")
	}

	apps, github := s.hub.Apps(), s.settings().GitHub
	require.Len(t, apps, 3)
	assert.Equal(t, []int64{apps[0].ID, apps[2].ID}, []int64{github.Gatekeeper.ID, github.Agent.ID})
	assert.Equal(t, "acme-agent", apps[2].Slug)
	assert.Len(t, apps[0].Installations(), 1)
	assert.Len(t, apps[2].Installations(), 1)
}
