package values

import (
	"bytes"
	"encoding/json"
	"unicode/utf8"
)

// cursor is a place in JSON that is known to be valid.
type cursor struct {
	text []byte
	at   int
}

// peek moves to the next value, key or closing bracket, and gives its first byte.
func (in *cursor) peek() byte {
	for in.text[in.at] <= ' ' || in.text[in.at] == ',' || in.text[in.at] == ':' {
		in.at++
	}
	return in.text[in.at]
}

// hasMore says whether an array or an object goes on. If not, it moves past the closing bracket.
func (in *cursor) hasMore() bool {
	if next := in.peek(); next != ']' && next != '}' {
		return true
	}
	in.at++
	return false
}

// take moves past the next value or key, and gives its text.
func (in *cursor) take() []byte {
	first := in.peek()
	text, start, at := in.text, in.at, in.at+1
	switch first {
	case '"':
		for ; text[at] != '"'; at++ {
			if text[at] == '\\' {
				at++
			}
		}
		at++
	case '[', '{':
		for in.at++; in.hasMore(); {
			in.take()
		}
		at = in.at
	default:
		for at < len(text) && text[at] > ' ' && text[at] != ',' && text[at] != ']' && text[at] != '}' {
			at++
		}
	}
	in.at = at
	return text[start:at:at]
}

// unquote gives the string that a valid JSON string stands for.
func unquote(text []byte) string {
	if bytes.IndexByte(text, '\\') < 0 && utf8.Valid(text) {
		return string(text[1 : len(text)-1])
	}
	var plain string
	_ = json.Unmarshal(text, &plain)
	return plain
}
