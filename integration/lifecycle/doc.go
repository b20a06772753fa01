// Package lifecycle tests a view's whole life against a real server and the real
// binary: each statement that changes it, the same statements beside the
// built-in's views, and real uses. The dbt tests need the build tag slow.
package lifecycle
