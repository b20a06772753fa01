// Package fresh tests target_lag, the graph that follows from queries, and index templates, on real servers.
package fresh
