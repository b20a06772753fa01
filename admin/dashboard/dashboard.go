// Package dashboard owns the web pages of the admin port. It logs in to ClickHouse with each request's
// credentials, shows what package board allows that user, and acts by the statements that they could send.
package dashboard

import (
	"cmp"
	"context"
	"embed"
	"html/template"
	"net/http"
	"time"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/proxy"
	"github.com/chrefresh/chrefresh/proxy/control"
	"github.com/chrefresh/chrefresh/proxy/control/board"
)

const (
	// maxAtOnce bounds the requests at work, each of which holds a connection.
	maxAtOnce      = 32
	requestTimeout = time.Minute
	maxForm        = 4 << 10
	// renewalHeader marks the requests of a page that renews itself.
	renewalHeader = "Chrefresh-Renewal"

	policy = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

// The codes with which ClickHouse refuses a login, beside view.UnknownUser.
const (
	wrongPassword     chsql.Code = 193
	requiredPassword  chsql.Code = 194
	addressNotAllowed chsql.Code = 195
)

//go:embed pages static
var files embed.FS

type dashboard struct {
	handler   *control.Handler
	memory    board.Memory
	route     proxy.Options
	templates *template.Template
	places    chan struct{}
}

// page makes the answer to a request.
type page func(ctx context.Context, v *visitor, r *http.Request) (answer, error)

// answer is a template with its data, or a place to go to.
type answer struct {
	template, title string
	data            any
	location        string
	status          int // 200 unless it is set
}

// New serves the dashboard. It reaches ClickHouse as route says that clients do.
func New(handler *control.Handler, route proxy.Options) http.Handler {
	d := &dashboard{handler: handler, route: route, templates: parseTemplates(), places: make(chan struct{}, maxAtOnce)}
	// All pages are at one level and link relatively, so they work under any prefix.
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", d.serve(d.showList))
	mux.Handle("GET /graph", d.serve(d.showGraph))
	mux.Handle("GET /view", d.serve(d.showView))
	mux.Handle("POST /view", http.MaxBytesHandler(d.serve(d.act), maxForm))
	mux.Handle("GET /static/{file}", http.FileServerFS(files))
	protected := http.NewCrossOriginProtection().Handler(mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		protected.ServeHTTP(w, r)
	})
}

func (d *dashboard) serve(p page) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		user, password, ok := r.BasicAuth()
		if !ok {
			d.fail(w, r, "", chsql.Errorf(requiredPassword, "Log in with your ClickHouse account."))
			return
		}
		switch a, err := d.run(p, r, user, password); {
		case err != nil:
			d.fail(w, r, user, err)
		case a.location != "":
			w.Header().Set("Location", a.location)
			w.WriteHeader(http.StatusSeeOther)
		default:
			d.render(w, cmp.Or(a.status, http.StatusOK), frame{User: user, Live: true, Filter: filterIn(r.URL)}, a)
		}
	}
}

func (d *dashboard) run(p page, r *http.Request, user, password string) (answer, error) {
	select {
	case d.places <- struct{}{}:
		defer func() { <-d.places }()
	default:
		return answer{}, chsql.Errorf(chsql.TooManySimultaneous, "The dashboard serves %d requests at once. Try again.", maxAtOnce)
	}
	ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
	defer cancel()
	v, err := d.admit(ctx, r, user, password)
	if err != nil {
		return answer{}, err
	}
	defer v.Close()
	return p(ctx, v, r)
}

// open logs the visitor in, and gives their views, the most urgent first.
func (d *dashboard) open(ctx context.Context, v *visitor, r *http.Request) (*board.Board, []row, error) {
	b, err := d.memory.Open(ctx, board.Visit{Request: d.handler.Request(v, v.server), Name: v.name, Ping: v.Ping, Renews: r.Header.Get(renewalHeader) != ""})
	if err != nil {
		return nil, nil, err
	}
	return b, newRows(b.Views, time.Now()), nil
}

func (d *dashboard) fail(w http.ResponseWriter, r *http.Request, user string, err error) {
	status := statusOf(err)
	if status == http.StatusUnauthorized {
		user = ""
		w.Header().Set("WWW-Authenticate", `Basic realm="ClickHouse account", charset="UTF-8"`)
	}
	// A page that waits for the server comes back by itself.
	live := r.Method == http.MethodGet && status >= http.StatusInternalServerError
	d.render(w, status, frame{User: user, Live: live}, answer{template: "error", title: http.StatusText(status), data: chsql.AsError(err).Message})
}

func statusOf(err error) int {
	switch {
	case chsql.HasCode(err, chsql.UnknownUser, wrongPassword, requiredPassword, addressNotAllowed, chsql.AuthenticationFailed):
		return http.StatusUnauthorized
	case chsql.HasCode(err, chsql.AccessDenied, chsql.Readonly):
		return http.StatusForbidden
	case chsql.HasCode(err, chsql.UnknownTable, chsql.UnknownDatabase):
		return http.StatusNotFound
	case chsql.HasCode(err, chsql.BadArguments):
		return http.StatusBadRequest
	case chsql.HasCode(err, chsql.TooManySimultaneous):
		return http.StatusServiceUnavailable
	}
	return http.StatusBadGateway
}
