package dashboard

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"
)

// maxChoices is how many values of a facet get a link. Each row has links to its own.
const maxChoices = 12

// filter is the part of an address that chooses views: the words q, and one value for each facet.
type filter map[string]string

// facet is something by which views are chosen exactly.
type facet struct {
	name  string
	value func(*row) string
}

func facets() []facet {
	return []facet{
		{"state", func(r *row) string { return string(r.State) }},
		{"database", func(r *row) string { return r.Name.Database }},
		{"group", func(r *row) string { return r.Group }},
		{"mode", func(r *row) string { return r.Mode }},
	}
}

// filterIn is empty on a view's page, where database is a part of its name.
func filterIn(address *url.URL) filter {
	query := address.Query()
	if query.Has("view") {
		return filter{}
	}
	f := filter{"q": query.Get("q")}
	for _, one := range facets() {
		f[one.name] = query.Get(one.name)
	}
	maps.DeleteFunc(f, func(_, value string) bool { return value == "" })
	return f
}

// With is the query of an address with one value changed, or taken out by "".
func (f filter) With(name, value string) string {
	query := url.Values{}
	for name, value := range f {
		query.Set(name, value)
	}
	if query.Del(name); value != "" {
		query.Set(name, value)
	}
	return "?" + query.Encode()
}

// choice is a value of a facet, with the number of views that its link leads to.
type choice struct {
	Value string
	N     int
}

// choose gives the rows that pass. counts has, for each facet and value, those that would if that value were chosen.
func (f filter) choose(rows []row) (passed []row, counts map[string]map[string]int) {
	all, words := facets(), strings.Fields(strings.ToLower(f["q"]))
	counts = map[string]map[string]int{}
	for _, one := range all {
		counts[one.name] = map[string]int{}
	}
	for i := range rows {
		r := &rows[i]
		if !r.matches(words) {
			continue
		}
		missed := slices.DeleteFunc(slices.Clone(all), func(one facet) bool { return f[one.name] == "" || f[one.name] == one.value(r) })
		if len(missed) == 0 {
			passed, missed = append(passed, *r), all
		} else if len(missed) > 1 {
			continue
		}
		for _, one := range missed {
			counts[one.name][one.value(r)]++
		}
	}
	return passed, counts
}

// commonest gives the values that most views have, and the one that is chosen, by name.
func commonest(counts map[string]int, chosen string) (choices []choice) {
	values := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], strings.Compare(a, b)) })
	values = append(values[:min(len(values), maxChoices)], chosen)
	for _, value := range slices.Compact(slices.Sorted(slices.Values(values))) {
		if value != "" {
			choices = append(choices, choice{value, counts[value]})
		}
	}
	return choices
}

// matches reports whether the row has each of the words, which are in lower case.
func (r row) matches(words []string) bool {
	if len(words) == 0 {
		return true
	}
	text := strings.ToLower(strings.Join([]string{
		r.Name.Database + "." + r.Name.Table, r.Name.String(), r.State.Words(), string(r.Facts().Status), r.Group, r.Mode, r.Reason,
	}, " "))
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}
