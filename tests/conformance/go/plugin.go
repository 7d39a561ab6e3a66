// A plugin whose tools try the schema, the grants and each way to fail.
package main

import (
	"errors"
	"os"
	"time"

	"flatrun/plugin"
)

type Paging struct {
	Page int `json:"page"`
}

type Query struct {
	Paging
	Text    string             `json:"text" description:"What to look for."`
	Since   *time.Time         `json:"since"`
	Weights map[string]float64 `json:"weights,omitempty"`
	Data    []byte             `json:"data,omitzero"`
	Parts   []Part             `json:"parts,omitzero"`
	Skipped bool               `json:"-"`
}

type Part struct {
	IsFirst bool
	Next    *Part `json:"next,omitempty"`
}

type Copy struct{ From, To string }

func main() {
	plugin.Serve(
		plugin.NewTool("query", "Gives back its input.", query).Regeneratable(),
		plugin.NewTool("copy", "Copies a file.", copyFile),
		plugin.NewTool("fail", "Fails.", fail),
	)
}

func query(call *plugin.Call, input Query) ([]any, error) {
	return []any{input, call.Session, call.IdempotencyKey != ""}, nil
}

func copyFile(call *plugin.Call, input Copy) (int, error) {
	time.Sleep(time.Millisecond)
	content, err := os.ReadFile(input.From)
	if err != nil {
		return 0, err
	}
	call.Attach("image/png", content)
	return len(content), os.WriteFile(input.To, content, 0o644)
}

func fail(_ *plugin.Call, input struct{ How string }) (any, error) {
	switch input.How {
	case "invalid":
		return nil, plugin.InvalidInput("no such %s", "way")
	case "panic":
		panic("a bug")
	}
	return nil, errors.New("it broke")
}
