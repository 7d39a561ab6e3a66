// A WASI command that knows nothing of flatrun: it counts the words of a file.
package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
)

func check(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func main() {
	var input struct{ Path string }
	check(json.NewDecoder(os.Stdin).Decode(&input))
	text, err := os.ReadFile(input.Path)
	check(err)
	result := map[string]any{"words": len(strings.Fields(string(text))), "unit": os.Getenv("UNIT")}
	check(json.NewEncoder(os.Stdout).Encode(result))
}
