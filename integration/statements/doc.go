// Package statements holds the SQL that each way to publish sends to each kind of
// server against golden files. "go test ./integration/statements -update" writes them.
package statements
