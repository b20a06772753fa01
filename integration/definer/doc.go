// Package definer owns the tests that a refresh stores what its definer's query gives, and lends nobody a right.
package definer
