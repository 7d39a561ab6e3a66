// A plugin. Each of its tools is an executor that programs and models can use.
package main

import (
	"strings"

	"flatrun/plugin"
)

type Count struct {
	Text string `json:"text"`
}

type Counted struct {
	Words int `json:"words"`
}

func main() {
	plugin.Serve(plugin.NewTool("count", "Counts the words of a text.", count).Regeneratable())
}

func count(_ *plugin.Call, input Count) (Counted, error) {
	return Counted{Words: len(strings.Fields(input.Text))}, nil
}
