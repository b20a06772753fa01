// Package crash tests that nothing is lost or repeated when connections break
// and processes die or freeze. Faults come from outside: the product has no hooks.
package crash
