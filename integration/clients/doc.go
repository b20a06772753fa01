// Package clients owns the tests that run real client libraries against the real
// binary. Each client must get through the proxy what it gets from the server,
// and must be able to create, query and control a view.
package clients
