// Package jobs tests scheduled statements, the control log, and the commands that
// move views in and out.
package jobs
