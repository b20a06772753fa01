package parser

import (
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/chrefresh/chrefresh/internal/chsql"
	"github.com/chrefresh/chrefresh/internal/view"
)

const (
	maxIndexTemplates = 100
	// indexPrefix begins the name of an index that a template has made. A digest of its type follows, and then its column.
	indexPrefix, indexDigest = "chrefresh_", 8
)

// indexTemplates reads "pattern: type; …".
func (v setting) indexTemplates() (templates []view.IndexTemplate) {
	const form = "as in 'test_*: minmax; *_id: bloom_filter(0.01)'"
	for rest := v.text(); strings.TrimSpace(rest) != "" && v.c.err == nil; {
		pattern, after, found := strings.Cut(rest, ":")
		pattern = strings.TrimSpace(pattern)
		if _, malformed := path.Match(pattern, ""); !found || pattern == "" || malformed != nil || strings.ContainsFunc(pattern, isNoPattern) {
			v.reject(chsql.BadArguments, "needs a pattern of names before each colon, with * for any text and ? for one character, %s", form)
			break
		}
		s := tokenize(after, nil)
		end := slices.IndexFunc(s.tokens, func(t token) bool { return t.is(";") })
		if rest = ""; end >= 0 {
			after, rest = after[:s.token(end).pos], after[s.token(end).after():]
		}
		kind, ok := indexType(after)
		if !ok {
			v.reject(chsql.BadArguments, "needs an index type after the pattern %s, %s", chsql.Literal(pattern), form)
		}
		if templates = append(templates, view.IndexTemplate{Pattern: pattern, Type: kind}); len(templates) > maxIndexTemplates {
			v.reject(chsql.BadArguments, "may have %d templates", maxIndexTemplates)
		}
	}
	if len(templates) == 0 {
		v.reject(chsql.BadArguments, "needs a template, %s", form)
	}
	return templates
}

func isNoPattern(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(",;'\"`()|%", r) }

// indexType reads "name [(arguments)] [GRANULARITY n]".
func indexType(text string) (kind string, ok bool) {
	c := tokenize(text, nil).statement()
	c.fail(c.prove(0, c.stop))
	kind = strings.ToLower(c.take(c.peek().kind == word, ""))
	if start := c.at; c.err == nil && c.sees("(") {
		c.list()
		kind += c.span(start, c.at)
	}
	granularity := "1"
	if c.accept("GRANULARITY") {
		granularity = c.take(c.peek().kind == number, "")
	}
	c.expectEnd("")
	return kind + " GRANULARITY " + granularity, c.err == nil
}

// Index is a skipping index that a template makes.
type Index struct{ Name, Column, Type string }

// NewIndex names one after its column and its type, so that the name tells whether it is as wanted.
func NewIndex(column, kind string) Index {
	return Index{Name: fmt.Sprintf("%s%.4x_%s", indexPrefix, sha256.Sum256([]byte(kind)), column), Column: column, Type: kind}
}

// Element is the index as a table has it.
func (i Index) Element() Element {
	return Element{Text: "INDEX " + chsql.Identifier(i.Name) + " " + chsql.Identifier(i.Column) + " TYPE " + i.Type}
}

// Drop is the action of an ALTER that removes it.
func (i Index) Drop() string { return "DROP INDEX IF EXISTS " + chsql.Identifier(i.Name) }

// madeIndex gives the name and the column of an index that a template has made.
func (e Element) madeIndex() (index Index, ok bool) {
	if e.Column != "" {
		return index, false
	}
	s := tokenize(e.Text, nil)
	index.Name = s.token(1).value()
	digest, column, _ := strings.Cut(strings.TrimPrefix(index.Name, indexPrefix), "_")
	index.Column = column
	return index, s.token(0).is("INDEX") && strings.HasPrefix(index.Name, indexPrefix) && len(digest) == indexDigest && strings.Trim(digest, "0123456789abcdef") == ""
}

// MadeIndexes are those that templates have given a table, without their types.
func (t Table) MadeIndexes() (made []Index) {
	for _, e := range t.Elements {
		if index, ok := e.madeIndex(); ok {
			made = append(made, index)
		}
	}
	return made
}

// Declared is the table without those.
func (t Table) Declared() Table {
	t.Elements = slices.DeleteFunc(slices.Clone(t.Elements), func(e Element) bool { _, made := e.madeIndex(); return made })
	return t
}

// WantedIndexes has one for each stored column that a template matches. The first that does counts.
func (t Table) WantedIndexes(templates []view.IndexTemplate) (wanted []Index) {
	for _, e := range t.Elements {
		first := slices.IndexFunc(templates, func(template view.IndexTemplate) bool {
			matches, _ := path.Match(template.Pattern, e.Column) // the pattern was checked
			return matches
		})
		if first >= 0 && e.isStoredColumn() {
			wanted = append(wanted, NewIndex(e.Column, templates[first].Type))
		}
	}
	return wanted
}

func (e Element) isStoredColumn() bool {
	s := tokenize(e.Text, nil)
	return e.Column != "" && s.find(1, len(s.tokens), func(i int) bool { return s.token(i).among("ALIAS EPHEMERAL") }) >= len(s.tokens)
}

// With is the table with more indexes.
func (t Table) With(indexes ...Index) Table {
	t.Elements = slices.Clone(t.Elements)
	for _, index := range indexes {
		t.Elements = append(t.Elements, index.Element())
	}
	return t
}

// ChangedColumns are those that an ALTER, or some of its actions, drops, modifies or renames.
func ChangedColumns(alter string) (names []string) {
	s := tokenize(alter, nil)
	for i, t := range s.tokens {
		if t.among("DROP MODIFY ALTER RENAME") && s.token(i+1).is("COLUMN") {
			name := i + 2
			if s.has(name, "IF EXISTS") {
				name += 2
			}
			names = append(names, s.token(name).value())
		}
	}
	return names
}
