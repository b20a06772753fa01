// Package history tests that views keep their rows when they are defined again, deployed from
// files, moved, restored or undropped.
package history
