// Package automatic owns the end-to-end tests of refresh_mode.
package automatic
