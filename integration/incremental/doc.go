// Package incremental tests, against a real server and the real binary, the
// refreshes that cover only what changed and the checks that hold a bad result back.
package incremental
