package flatrun

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

const entriesPerRead = 128

// Entry is a key of the program's KV with its value.
type Entry[T any] struct {
	Key   string `json:"key"`
	Value T      `json:"value"`
}

// Get reads a value from this program's KV, with this run's own writes. A missing key gives T's zero value.
func Get[T any](cx *Context, key string) (T, error) {
	value, _, err := Lookup[T](cx, key)
	return value, err
}

// Lookup is like [Get], and also says whether the key is there.
func Lookup[T any](cx *Context, key string) (value T, isFound bool, err error) {
	text, isWritten := cx.writes[key]
	if !isWritten {
		text = readValue(checkKey(key))
	}
	if text == nil {
		return value, false, nil
	}
	value, err = decodeValue[T](key, text)
	return value, true, err
}

// Scan gives the entries whose keys start with prefix, in key order. They are fetched as the loop advances,
// and include what this run wrote before the loop began.
func Scan[T any](cx *Context, prefix string) iter.Seq2[Entry[T], error] {
	return scan[T](cx, prefix, nil)
}

// ScanAfter is like [Scan], for only the keys that sort after the given one.
func ScanAfter[T any](cx *Context, prefix, after string) iter.Seq2[Entry[T], error] {
	return scan[T](cx, prefix, new(checkKey(after)))
}

// Set writes to this program's KV.
func (cx *Context) Set(key string, value any) {
	text := encodeStored(value)
	cx.write(key, text)
	cx.push(Effect{Set: &Entry[JSON]{key, text}})
}

// Delete removes a key from this program's KV.
func (cx *Context) Delete(key string) {
	cx.write(key, nil)
	cx.push(Effect{Delete: &key})
}

func (cx *Context) write(key string, value JSON) {
	if cx.writes == nil {
		cx.writes = map[string]JSON{}
	}
	cx.writes[checkKey(key)] = value
}

func scan[T any](cx *Context, prefix string, after *string) iter.Seq2[Entry[T], error] {
	checkKey(prefix)
	return func(yield func(Entry[T], error) bool) {
		cx.eachEntry(prefix, after, func(key string, text JSON) bool {
			value, err := decodeValue[T](key, text)
			return yield(Entry[T]{key, value}, err)
		})
	}
}

// eachEntry merges the stored entries with this run's writes, until visit returns false.
func (cx *Context) eachEntry(prefix string, after *string, visit func(string, JSON) bool) {
	writes := map[string]JSON{}
	for key, value := range cx.writes {
		if strings.HasPrefix(key, prefix) && (after == nil || key > *after) {
			writes[key] = value
		}
	}
	written := slices.Sorted(maps.Keys(writes))
	visitWrittenBefore := func(end *string) bool {
		for ; len(written) > 0 && (end == nil || written[0] < *end); written = written[1:] {
			if value := writes[written[0]]; value != nil && !visit(written[0], value) {
				return false
			}
		}
		return true
	}
	for {
		page := readEntries(prefix, after, entriesPerRead)
		for _, stored := range page {
			_, isWritten := writes[stored.Key]
			if !visitWrittenBefore(&stored.Key) || !isWritten && !visit(stored.Key, stored.Value) {
				return
			}
		}
		if len(page) < entriesPerRead {
			visitWrittenBefore(nil)
			return
		}
		after = &page[len(page)-1].Key
	}
}

func decodeValue[T any](key string, text JSON) (T, error) {
	return decode[T](text, "the value under the key `%s`", key)
}

// checkKey refuses what is not UTF-8, since mending it could make two keys one.
func checkKey(key string) string {
	if !utf8.ValidString(key) {
		panic(fmt.Sprintf("the key %q is not UTF-8", key))
	}
	return key
}
