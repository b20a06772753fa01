package parser

import (
	"strings"
	"unicode/utf8"
)

// blankLength measures the space or the comment that s starts with, if any.
func blankLength(s string) int {
	switch c := s[0]; {
	case c == ' ' || '\t' <= c && c <= '\r':
		return 1
	case c >= utf8.RuneSelf:
		if r, n := utf8.DecodeRuneInString(s); isWideSpace(r) {
			return n
		}
	case len(s) > 1:
		switch s[:2] {
		case "--", "//", "# ", "#!":
			if n := strings.IndexByte(s, '\n'); n >= 0 {
				return n
			}
			return len(s)
		case "/*":
			return blockCommentLength(s)
		}
	}
	return 0
}

// blockCommentLength is 0 for a comment that is not closed.
func blockCommentLength(s string) int {
	depth := 0
	for i := 0; i+1 < len(s); i++ {
		switch s[i : i+2] {
		case "/*":
			depth++
			i++
		case "*/":
			i++
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return 0
}

// isWideSpace is the server's own list, which has the BOM in it.
func isWideSpace(r rune) bool {
	switch r {
	case 0x85, 0xA0, 0x180E, 0x2028, 0x2029, 0x202F, 0x205F, 0x2060, 0x3000, 0xFEFF:
		return true
	}
	return 0x2000 <= r && r <= 0x200D
}
