// Package dashboard tests the admin port from outside: the pages, the metrics,
// and the alert rules and Grafana dashboard that rest on them.
package dashboard
