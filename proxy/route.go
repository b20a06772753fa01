package proxy

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
)

// Route is the way to one server: the host:port of its two listeners.
type Route struct {
	Native, HTTP string

	number int
}

// Number is the server's place among the upstreams.
func (r Route) Number() int { return r.number }

// Routes gives the servers in the order in which a new connection tries them:
// those that are up, and then the rest, which may be back already.
func (o *Options) Routes() []Route {
	first := Route{Native: o.Upstream}
	if o.HTTPUpstream != nil {
		first.HTTP = o.HTTPUpstream.Host
	}
	var up, down []Route
	for i, route := range slices.Concat([]Route{first}, o.Fallbacks) {
		if route.number = i; o.IsUp == nil || o.IsUp(i) {
			up = append(up, route)
		} else {
			down = append(down, route)
		}
	}
	return append(up, down...)
}

// destination is where the requests go that one request of a client causes. They stay
// with the first server that could be reached.
type destination struct {
	routes []Route
	chosen bool
}

type destinationKey struct{}

func (s *webServer) withDestination(r *http.Request) *http.Request {
	if len(s.proxy.options.Fallbacks) == 0 {
		return r
	}
	return r.WithContext(context.WithValue(r.Context(), destinationKey{}, &destination{routes: s.proxy.options.Routes()}))
}

// serverOf numbers the server that a client's request has reached.
func serverOf(ctx context.Context) int {
	if c, ok := ctx.Value(destinationKey{}).(*destination); ok {
		return c.routes[0].number
	}
	return 0
}

// dialError says that no byte of a request was sent, or read from its body.
type dialError struct{ error }

func (e dialError) Unwrap() error { return e.error }

// RoundTrip implements http.RoundTripper.
func (s *webServer) RoundTrip(r *http.Request) (*http.Response, error) {
	c, ok := r.Context().Value(destinationKey{}).(*destination)
	for ok {
		out := r.WithContext(r.Context())
		out.URL = new(*r.URL)
		out.URL.Host = c.routes[0].HTTP
		if c.chosen {
			return s.sendTo(c.routes[0].number, out)
		}
		if r.Body != nil && r.GetBody == nil {
			out.Body = io.NopCloser(r.Body) // the transport closes it after a failure too
		}
		response, err := s.sendTo(c.routes[0].number, out)
		if c.chosen = len(c.routes) == 1 || !errors.As(err, new(dialError)); c.chosen {
			return response, err
		}
		c.routes = c.routes[1:]
	}
	return s.sendTo(0, r)
}
