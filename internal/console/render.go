package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strings"
)

//go:embed pages/*.html static/*
var files embed.FS

// pages holds each page's template, joined to the layout and the shared parts.
type pages map[string]*template.Template

// parsePages panics at a mistake in the embedded templates, as every test would show.
func (c *Console) parsePages() pages {
	shared := template.Must(template.New("layout.html").Funcs(c.functions()).ParseFS(files, "pages/layout.html", "pages/parts.html"))
	names, _ := fs.Glob(files, "pages/*.html") // fails only for a malformed pattern
	all := pages{}
	for _, name := range names {
		if file := path.Base(name); shared.Lookup(file) == nil {
			all[strings.TrimSuffix(file, ".html")] = template.Must(template.Must(shared.Clone()).ParseFS(files, name))
		}
	}
	return all
}

// notice names what a form has done. Only the name is in the address, so a link
// cannot put words on a page.
type notice string

const (
	signedOut notice = "signed-out"
	saved     notice = "saved"
	deleted   notice = "deleted"
	refreshed notice = "refreshed"
	released  notice = "released"
	answered  notice = "answered"
	trusted   notice = "trusted"
	revoked   notice = "revoked"
	verified  notice = "verified"
)

var notices = map[notice]string{
	signedOut: "You are signed out.",
	saved:     "Saved. It applies from the next call.",
	deleted:   "Deleted.",
	refreshed: "The server's tools were listed again.",
	released:  "The tool is released. Profiles and policies still apply to it.",
	answered:  "Your answer is recorded.",
	trusted:   "This exact call is now trusted for 30 days.",
	revoked:   "The trust rule is revoked.",
	verified:  "The whole chain was read. The result is below.",
}

// page is what every template is given.
type page[T any] struct {
	Title, Section  string
	Viewer          *viewer
	Form            form
	Notice, Refusal string
	Doubts          []string
	Data            T
}

func render[T any](v *visit, name, title string, data T) error {
	if v.refusal != nil {
		return write(v, v.refusal.Status, name, title, data)
	}
	return write(v, http.StatusOK, name, title, data)
}

// write sends a page whole or not at all.
func write[T any](v *visit, status int, name, title string, data T) error {
	p := page[T]{Title: title, Viewer: v.viewer, Form: v.form, Doubts: v.doubts, Data: data}
	p.Section, _, _ = strings.Cut(strings.TrimPrefix(v.r.URL.Path, "/"), "/")
	if v.refusal != nil {
		p.Refusal = v.refusal.Text
	} else if status == http.StatusOK {
		p.Notice = notices[notice(v.form.Get("done"))]
	}
	var html bytes.Buffer
	if err := v.pages[name].Execute(&html, p); err != nil {
		return fmt.Errorf("rendering the page %s: %w", name, err)
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = html.WriteTo(v.w) // the browser has gone
	return nil
}

// staticPath returns an address that changes with the file, so it can be cached for good.
func staticPath(name string) string {
	content, _ := files.ReadFile("static/" + name)
	return fmt.Sprintf("/static/%s?v=%.6x", name, sha256.Sum256(content))
}

func serveStatic(v *visit) error {
	name := "static/" + v.r.PathValue("name")
	if _, err := fs.Stat(files, name); err != nil {
		return errNotFound
	}
	v.w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	http.ServeFileFS(v.w, v.r, files, name)
	return nil
}
