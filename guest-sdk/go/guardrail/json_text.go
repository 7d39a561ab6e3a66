package guardrail

import (
	"bytes"
	"fmt"

	"flatrun"
)

type textCheck = func(string) (string, error)

// rewriteJSON checks the strings, keys and numbers in JSON, and leaves the rest of its text as it is. A
// number that is changed becomes a string.
func rewriteJSON(rest flatrun.JSON, check textCheck) (written flatrun.JSON, err error) {
	// objects has the keys so far of each object that is open.
	var objects []map[string]bool
	for len(rest) > 0 {
		token := rest[:tokenLength(rest)]
		rest = rest[len(token):]
		switch first := token[0]; {
		case first == '{':
			objects = append(objects, map[string]bool{})
		case first == '}':
			objects = objects[:len(objects)-1]
		case first == '"' || startsNumber(first):
			var keys map[string]bool
			if bytes.HasPrefix(bytes.TrimLeft(rest, " \t\r\n"), []byte(":")) {
				keys = objects[len(objects)-1]
			}
			if token, err = rewriteToken(token, keys, check); err != nil {
				return nil, err
			}
		}
		written = append(written, token...)
	}
	return written, nil
}

// rewriteToken takes a string or a number. For a key, keys has those before it in its object.
func rewriteToken(token []byte, keys map[string]bool, check textCheck) (_ []byte, err error) {
	text := string(token)
	if token[0] == '"' {
		if text, err = flatrun.Decode[string](token); err != nil {
			return nil, err
		}
	}
	checked, err := check(text)
	if keys != nil {
		// Two keys can become the same, and neither's value may be lost.
		for wanted, count := checked, 2; keys[checked]; count++ {
			checked = fmt.Sprintf("%s (%d)", wanted, count)
		}
		keys[checked] = true
	}
	if err != nil || checked == text {
		return token, err
	}
	return flatrun.Encode(checked), nil
}

func tokenLength(text []byte) int {
	switch {
	case text[0] == '"':
		end := 1
		for ; text[end] != '"'; end++ {
			if text[end] == '\\' {
				end++
			}
		}
		return end + 1
	case startsNumber(text[0]):
		return len(text) - len(bytes.TrimLeft(text, "0123456789-+.eE"))
	}
	return 1
}

func startsNumber(first byte) bool {
	return first == '-' || '0' <= first && first <= '9'
}
