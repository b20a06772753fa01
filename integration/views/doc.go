// Package views tests the main job against a real server and the real binary:
// creating, refreshing, controlling and scheduling views, and who may do so.
package views
