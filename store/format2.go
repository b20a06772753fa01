package store

import (
	"fmt"
	"regexp"
)

// checkRead is how a publish_if of format 1 reads a hidden view, which fails on ClickHouse 25.8.
var checkRead = regexp.MustCompile("(SELECT untuple\\(chrefresh_row\\) FROM )(`(?:[^`\\\\]|\\\\.)*`\\.`hidden_check_\\w+`\\([^()]*\\))")

func toFormat2(kind string, value object) {
	switch kind {
	case leaseKind:
		value["epoch"] = fmt.Sprint(value["epoch"])
	case definitionKind:
		addAlignUnit(part(value, "refresh", "settings"))
		if checks := part(value, "body", "checks"); checks["publish_if"] != nil {
			checks["publish_if"] = checkRead.ReplaceAllString(fmt.Sprint(checks["publish_if"]), "$1(SELECT * FROM $2)")
		}
	case changeKind:
		if how := part(value, "define"); how != nil {
			how["new_uuid"] = how["witness"]
			toFormat2(definitionKind, part(how, "definition"))
		}
	case recordKind:
		// An intent now says itself what used to follow from its method.
		if intent := part(value, "storage", "intent"); intent != nil {
			intent["needs_server"] = intent["method"] == "insert" || intent["method"] == "statement"
			if intent["method"] == "exchange" {
				intent["target"] = intent["uuid"]
			}
		}
	}
}
