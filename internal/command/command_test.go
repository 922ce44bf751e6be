package command

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/internal/markdown/markdowntest"
	"sallyport/trust"
)

const (
	review  = "/blis-pr-review"
	deliver = "/approve-issue-for-pr-delivery"
)

var commands = map[string]trust.Role{review: trust.Reviewer, "@claude": trust.Implementer, deliver: trust.Delivery}

// Each kind of text is tried with every way of ending a line, and in capitals.
func each(t *testing.T, kinds map[string][]string, names []string, check func(t *testing.T, text, name string)) {
	for kind, texts := range kinds {
		t.Run(kind, func(t *testing.T) {
			for _, text := range texts {
				for _, name := range names {
					for _, end := range []string{"\n", "\r\n", "\r"} {
						for _, typed := range []string{name, strings.ToUpper(name)} {
							check(t, strings.NewReplacer("\n", end, "CMD", typed).Replace(text), name)
						}
					}
				}
			}
		})
	}
}

func fires(t *testing.T, text, name string) {
	got, _ := Find(text, commands)
	assert.Equal(t, Request{name, commands[name]}, got, "%q", text)
	assert.True(t, Shaped(text), "%q", text)
}

func silent(t *testing.T, text, _ string) {
	_, found := Find(text, commands)
	_, controls := FindControl(text)
	assert.False(t, found || controls, "%q", text)
}

func unshaped(t *testing.T, text, name string) {
	silent(t, text, name)
	assert.False(t, Shaped(text), "%q", text)
}

func TestACommandFiresAtTheStartOfALine(t *testing.T) {
	each(t, map[string][]string{
		"alone":       {"CMD", "CMD\nthanks", "  CMD", "\uFEFFCMD", "\u200FCMD", "\u3000CMD", "\n\nCMD\n"},
		"later":       {"Looks fine.\nCMD", "Fine.  \nCMD", "Fine.\\\nCMD", "*Fine*\nCMD", "`a`\nCMD", "[a](b)\nCMD", "a <b>\nCMD"},
		"punctuation": {"CMD.", "CMD, please", "CMD...and", "CMD。", "CMDお願いします", "CMD&nbsp;now"},
		"emphasis":    {"**CMD**", "_CMD_", "<b>CMD</b>"},
		"after a block": {
			"> no\n\nCMD", "> ```Reply to this email directly\n\nCMD", "> no\n>\nCMD", "```\na\n```\nCMD", "    a\nCMD", "<!-- a -->\nCMD", "<!-- a -->CMD", "# a\nCMD",
			"<pre>a</pre>\n\nCMD", "<blockquote>a</blockquote>\n\nCMD", "<details>\n\nCMD\n\n</details>", "a ` b\nCMD",
		},
		"above a mail's tail":   {"CMD\n\nOn Tue, Jan 5, 2027 at 8:00 AM Stranger ***@***.***> wrote:\n\nwhy?\n\nReply to this email directly"},
		"below a marked mail":   {"On Tue, Jan 5, 2027 at 8:00 AM Stranger ***@***.***> wrote:\n\n> why?\n\nCMD"},
		"below what is no mail": {"From: old()\nTo: new()\n\nCMD", "As I wrote:\n\nCMD", "```\n-----Original Message-----\n```\nCMD", "---\nCMD"},
	}, []string{"@claude", review, deliver}, fires)
}

func TestOnlyAMentionFiresAmidProse(t *testing.T) {
	kinds := map[string][]string{
		"prose":         {"so CMD go", "(CMD) look", "\"CMD\"", "ask CMD's view", "a—CMD—b", "¿CMD?", "«CMD»", "see https://a.b/c CMD", "the <script> tag, CMD"},
		"no spaces":     {"请CMD看看", "（CMD）", "你好，CMD！", "これをCMDさん", "ช่วยCMDดู", "저기 CMD님", "见https://a.b/c。CMD"},
		"right to left": {"مرحبا CMD، راجع", "وCMD", "ל-CMD", "שלום \u2066CMD\u2069"},
		"structure":     {"- CMD", "1. CMD", "- [ ] CMD", "# CMD", "a|b\n-|-\nc|CMD", "a<br>CMD", "<p>a</p><p>CMD</p>", "`a`CMD", "a <!--\n--> CMD", "[CMD]"},
	}
	each(t, kinds, []string{"@claude"}, fires)
	each(t, kinds, []string{review, "/sallyport"}, unshaped)
}

func TestNothingFiresFromWhatIsNotTheAuthorsVisibleProse(t *testing.T) {
	const tail = "\n\nCMD fix it"
	each(t, map[string][]string{
		"quotation":       {"> CMD fix it\n\nnot yet", ">>CMD", "> a\nCMD", "- > a\nCMD", "<blockquote>\n\nCMD\n\n</blockquote>", "<BLOCKQUOTE>\nCMD", "<q>CMD</q>"},
		"typed quotation": {"&gt; fix it CMD", "No.\n ＞ CMD", `\> CMD`},
		"code": {
			"`CMD`", "`` ` CMD``", "`a\nCMD`", "```\nCMD\n```", "~~~\nCMD", "````\n```\nCMD\n````", "``` CMD\n```", "    CMD", "\tCMD",
			"- a\n  ```\n  CMD\n  ```", "<code>CMD</code>", "<pre>\n\nCMD\n</pre>", "a <code><code></code>\n\nCMD", "<kbd>CMD</kbd>", "<script>\nCMD\n</script>",
		},
		"comment": {"<!--\nCMD\n-->", "a <!--\nCMD -->", "<!--\n\nCMD", "<div><!--\n\nCMD", "- <!--\n\nCMD", "<?\nCMD ?>", "<![CDATA[\nCMD ]]>"},
		"unseen": {
			"[//]: # (\nCMD)", "[a]: CMD", "[a](b '\nCMD')", "[a](CMD)", "![\nCMD](b)", "<img alt='\nCMD'>", "a <b title='\uFFFD\nCMD'>",
			"<div title='\nCMD", "[^unused]: a\nCMD", "a|b\n-|-\nc|d| CMD", "<template>\nCMD\n</template>",
		},
		"link":         {"[CMD](https://a.b)", "<a href=b>CMD</a>"},
		"past a bound": {strings.Repeat("- ", 30) + "> CMD"},
		"longer word":  {"CMD-bot", "CMD_x", "CMD\\_x", "CMD/team", "CMD@a.b", "CMD/", "CMDé", "CMD\u0301", "CMD<b>x</b>", "CMD\u200B-x", "CMD&#45;x", "aCMD", "éCMD", "a<!-- -->CMD", "\\CMD"},
		"mail": {
			"No.\n\nOn Tue, Jan 5, 2027 at 8:00 AM Stranger ***@***.***> wrote:" + tail,
			"No.\n\nOn Tue, Jan 5, 2027 at 8:00 AM Stranger ***@***.***>\nwrote:" + tail,
			"No.\n\nOn Tuesday, Stranger wrote:" + tail,
			"Non.\n\nLe mar. 5 janv. 2027 à 08:00, Stranger ***@***.***> a écrit\u00A0:" + tail,
			"Nein.\n\nAm 05.01.2027 um 08:00 schrieb Stranger:" + tail,
			"不。\n\n在 2027-01-05 08:00:00，Stranger 写道：" + tail,
			"No.\n\n2027-01-05 8:00 GMT+08:00 Stranger <notifications@github.com>:" + tail,
			"No.\n\n________________________________\nFrom: Stranger ***@***.***>\nSent: Tuesday" + tail,
			"不。\n\n发件人: Stranger\n发送时间: 2027年1月5日\n主题: Re" + tail,
			"No.\n-----Original Message-----" + tail,
			"不。\n------------------&nbsp;原始邮件&nbsp;------------------" + tail,
			"No.\n---- Replied Message ----\n| From | Stranger |" + tail,
			"No.-------- Original message --------From: Stranger CMD fix it",
			"No.On Jan 5, 2027, at 08:00, Stranger ***@***.***> wrote:\uFEFF CMD fix it",
			"No.\n<div class=\"email-hidden-reply\">" + tail,
			"No.\n\nStranger ritaði" + tail + "\n\n—\nReply to this email directly, view it on GitHub",
		},
	}, []string{"@claude", review, "/sallyport"}, func(t *testing.T, text, name string) {
		if strings.Contains(text, "-bot") || strings.Contains(text, "_x") && !strings.Contains(text, `\`) {
			silent(t, text, name) // another configuration could have this name
		} else {
			unshaped(t, text, name)
		}
	})
}

func TestAddressesPathsAndURLsAreNotShaped(t *testing.T) {
	for _, text := range []string{
		"", "thanks", "a@claude.com", "用户@claude.com", "/blis-pr-review.md", "a.b+c@claude.com", "https://a.b/@claude", "https://a.b/?to=@claude", "www.a.b?@claude", "<https://a.b/@claude>",
		"/usr/bin is full", "./blis-pr-review", "either/or", "@ claude", "@\u200Bclaude", "@<!-- -->claude", "&#64;claude", "＠claude",
	} {
		unshaped(t, text, "")
	}
	for _, text := range []string{"@claudes", "@colleague /blis-pr-review is the command"} {
		silent(t, text, "")
	}
}

func TestAPlainCommentIsNotParsed(t *testing.T) {
	text := strings.Repeat("See **docs/run.md** and https://example.com/a/b, or mail a@example.com.\n", 20)
	assert.Zero(t, testing.AllocsPerRun(10, func() { assert.False(t, Shaped(text)) }))
}

func TestDoubtResolvesTowardLessPower(t *testing.T) {
	for text, name := range map[string]string{
		"@claude /blis-pr-review":                review,
		"@claude do what `/BLIS-PR-REVIEW` does": review,
		"> /blis-pr-review\n\n@claude go":        review,
		"@claude <!-- /blis-pr-review -->":       review,
		"@claude _/blis-pr\u200B-review_":        review,
		deliver + " then /blis-pr-review":        review,
		deliver + "\n@claude go":                 "@claude",
		"@claude " + deliver:                     "@claude",
		deliver + " `@claude`":                   deliver,
		"@claude rename /blis-pr-review-x":       "@claude",
	} {
		fires(t, text, name)
	}
}

func TestASlashCommandFiresAfterAMentionOnItsLine(t *testing.T) {
	custom := map[string]trust.Role{"@ship": trust.Delivery, "/fix": trust.Implementer}
	got, _ := Find("so @ship, /fix.", custom)
	assert.Equal(t, Request{"/fix", trust.Implementer}, got)
	got, _ = Find("@ship\nnot /fix", custom)
	assert.Equal(t, Request{"@ship", trust.Delivery}, got)
}

func TestFindControl(t *testing.T) {
	for text, want := range map[string]Control{
		"/sallyport cancel":                        {Cancel, []string{}, ""},
		"Sure.\r\n/Sallyport  APPROVE 7\r\nthanks": {Approve, []string{"7"}, "7\r\nthanks"},
		"/sallyport vouch `abc` <!-- a\nb --> c":   {Vouch, []string{"abc", "c"}, "`abc` <!-- a\nb --> c"},
		"/sallyport waive: a *known* flake":        {Waive, []string{"a", "known", "flake"}, "a *known* flake"},
		"/sallyport adopt\n\n- fix it":             {Adopt, []string{}, "- fix it"},
		"/sallyport adopt `f` panics":              {Adopt, []string{"f", "panics"}, "`f` panics"},
		"**/sallyport pause**":                     {Pause, []string{}, ""},
		"/sallyport\u3000retry。":                   {Retry, []string{}, ""},
		"/sallyport resume\n/sallyport cancel":     {Resume, []string{}, "/sallyport cancel"},
		"/sallyport <!-- approve --> deny 7":       {Deny, []string{"7"}, "7"},
		"/sallyport approve?":                      {"approve?", []string{}, ""},
		"/sallyport Merge now":                     {"merge", []string{"now"}, "now"},
		"/sallyport\ncancel":                       {"", []string{}, "cancel"},
	} {
		got, found := FindControl(text)
		require.True(t, found, "%q", text)
		assert.Equal(t, want, got, "%q", text)
	}
	_, found := FindControl("@colleague /sallyport approve 7")
	assert.False(t, found)
}

func TestACostlyShapeNeitherHidesNorExposesACommand(t *testing.T) {
	for _, shape := range markdowntest.Shapes(markdowntest.LargestComment / 16) {
		_, found := Find(shape.Text+"\n\n@claude go", commands)
		assert.True(t, found, shape.Name)
		_, found = Find(shape.Text+"\n\n`@claude` <!-- @claude -->", commands)
		assert.False(t, found, shape.Name)
	}
}

func FuzzFind(f *testing.F) {
	for _, seed := range []string{
		"@claude go", "/blis-pr-review\r\nthanks", "/sallyport waive: a `b`", "> a\n@claude", "- [x] [a](b 'c') *@claude*\n\n[d]: e",
		"<div a='b'><!-- c -->\n\n@claude &amp;", "a|b\n-|-\n@claude|d|e", "[^a]: @claude\n\n\t[^a]", "a\nOn 1:00 b ***@*** wrote:\n@claude",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		request, found := Find(text, commands)
		_, controls := FindControl(text)
		if found || controls {
			require.True(t, Shaped(text))
		}
		if found {
			require.Equal(t, commands[request.Name], request.Role)
		}
		fence := strings.Repeat("`", len(text)+3)
		require.False(t, Shaped(fence+"\n"+text+"\n"+fence))
		require.False(t, Shaped("> "+strings.NewReplacer("\n", "\n> ", "\r", "\r> ").Replace(text)))
	})
}

func BenchmarkShapedPlain(b *testing.B) {
	text := strings.Repeat("See **docs/run.md** and https://example.com/a/b, or mail a@example.com.\n", 8)
	for b.Loop() {
		Shaped(text)
	}
}

func BenchmarkFind(b *testing.B) {
	markdowntest.Benchmark(b, func(text string) { Find("@claude\n\n"+text, commands) })
}
