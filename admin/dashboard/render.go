package dashboard

import (
	"bytes"
	"fmt"
	"html/template"
	"math/big"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
)

// frame is what every page has around its own data.
type frame struct {
	Page, Title, User string
	Live              bool // the page renews itself
	Now               time.Time
	Filter            filter // which the list and the graph share
	Data              any
}

// Link leads to the list or the graph, under the same filter.
func (f frame) Link(path string) string { return strings.TrimSuffix(path+f.Filter.With("", ""), "?") }

func parseTemplates() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"link": link, "clock": clock, "relative": func(t time.Time) string { return relative(time.Until(t)) }, "took": took,
		"action":  func(name chsql.Name, verb view.Verb) string { return link(name) + "&verb=" + string(verb) },
		"count":   func(n int) string { return humanize.Comma(int64(n)) },
		"comma":   humanize.Comma,
		"rows":    func(n uint64) string { return humanize.BigComma(new(big.Int).SetUint64(n)) },
		"words":   func(s string) string { return state(s).Words() },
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

func relative(ahead time.Duration) string {
	switch ahead = ahead.Round(time.Second); {
	case ahead > 0:
		return "in " + span(ahead)
	case ahead < 0:
		return span(-ahead) + " ago"
	}
	return "now"
}

func took(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < time.Minute:
		return strings.TrimSuffix(fmt.Sprintf("%.1f", d.Seconds()), ".0") + " s"
	}
	return span(d)
}

// span rounds to its two largest units, which is right within about 2%.
func span(d time.Duration) string {
	names, sizes := []string{"d", "h", "min", "s"}, []time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second}
	for i, size := range sizes[:3] {
		switch rounded := d.Round(sizes[i+1]); {
		case d < size:
		case rounded%size == 0:
			return fmt.Sprintf("%d %s", rounded/size, names[i])
		default:
			return fmt.Sprintf("%d %s %d %s", rounded/size, names[i], rounded%size/sizes[i+1], names[i+1])
		}
	}
	return fmt.Sprintf("%d s", d/time.Second)
}
