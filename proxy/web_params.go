package proxy

import (
	"net/url"
	"slices"
	"strings"
)

// params are a request's parameters in their order, read as ClickHouse reads
// them. url.ParseQuery would drop a statement that has a semicolon in it.
type params []param

type param struct{ name, value string }

func parseParams(rawQuery string) (ps params) {
	rawQuery, _, _ = strings.Cut(rawQuery, "#")
	for pair := range strings.SplitSeq(rawQuery, "&") {
		name, value, _ := strings.Cut(pair, "=")
		if name != "" {
			ps = append(ps, param{strings.TrimPrefix(unescape(name), "\uFEFF"), unescape(value)})
		}
	}
	return ps
}

// unescape leaves a text with a broken escape alone, for the server to refuse.
func unescape(s string) string {
	if plain, err := url.QueryUnescape(s); err == nil {
		return plain
	}
	return s
}

// get gives the first value, which is the one that counts.
func (ps params) get(name string) string {
	for _, p := range ps {
		if p.name == name {
			return p.value
		}
	}
	return ""
}

// joined gives all values, one after the other.
func (ps params) joined(name string) string {
	var values strings.Builder
	for _, p := range ps {
		if p.name == name {
			values.WriteString(p.value)
		}
	}
	return values.String()
}

func (ps params) has(name string) bool {
	return slices.ContainsFunc(ps, func(p param) bool { return p.name == name })
}

func (ps params) isOn(name string) bool {
	value := ps.get(name)
	return value == "1" || strings.EqualFold(value, "true")
}

func (ps params) without(drop func(name string) bool) params {
	return slices.DeleteFunc(slices.Clone(ps), func(p param) bool { return drop(p.name) })
}

func (ps params) encode() string {
	pairs := make([]string, len(ps))
	for i, p := range ps {
		pairs[i] = url.QueryEscape(p.name) + "=" + url.QueryEscape(p.value)
	}
	return strings.Join(pairs, "&")
}

func named(names ...string) func(string) bool {
	return func(name string) bool { return slices.Contains(names, name) }
}
