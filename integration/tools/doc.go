// Package tools owns the tests of what people point at ClickHouse beside their clients:
// monitoring, schema and backup tools, Superset and goose.
package tools
