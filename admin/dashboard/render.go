package dashboard

import (
	"bytes"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/chrefresh/chrefresh/internal/chsql"
)

// frame is what every page has around its own data.
type frame struct {
	Page, Title, User string
	Live              bool // the page renews itself
	Now               time.Time
	Data              any
}

func parseTemplates() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"link": link, "clock": clock, "relative": humanize.Time, "took": took,
		"action":  func(name chsql.Name, verb string) string { return link(name) + "&verb=" + verb },
		"count":   func(n int) string { return humanize.Comma(int64(n)) },
		"comma":   humanize.Comma,
		"percent": func(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) },
		"px":      func(n float64) string { return fmt.Sprintf("%.1f", n) },
	}).ParseFS(files, "pages/*.html"))
}

func (d *dashboard) render(w http.ResponseWriter, status int, f frame, a answer) {
	f.Page, f.Title, f.Data, f.Now = a.template, a.title, a.data, time.Now()
	var page bytes.Buffer
	if err := d.templates.ExecuteTemplate(&page, a.template+".html", f); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = page.WriteTo(w)
}

// link leads to a view's page. The name is in the query, since a path could not
// hold one such as "..".
func link(name chsql.Name) string {
	return "view?" + url.Values{"database": {name.Database}, "view": {name.Table}}.Encode()
}

func clock(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" }

func took(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%.1f s", d.Seconds())
	}
	return d.Round(time.Second).String()
}
