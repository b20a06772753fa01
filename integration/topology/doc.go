// Package topology holds the tests past one current server: old servers,
// replicas, several upstreams, and leaders that a Keeper elects.
package topology
