package flatrun

// Prompt is what [Model] is called with. Its zero value calls the default model on the transcript.
type Prompt struct {
	System string `json:"system,omitzero"`
	// Tools has the tools that the program answers itself.
	Tools []Tool `json:"tools,omitempty"`
	// Allow, unless it is nil, narrows the tools that the program is allowed to those that match one of
	// these patterns, such as "billing_*". One of Tools is matched by what it needs.
	Allow []string `json:"allow,omitzero"`
	// Cells, unless it is nil, is sent in place of the transcript and the tools that the program is allowed.
	Cells []Cell `json:"cells,omitzero"`
	// Model is one of the config's [models], in place of the default.
	Model string `json:"model,omitzero"`
	// Options is an object that is merged into the provider's request.
	Options any `json:"options,omitzero"`
	// OutputSchema is a JSON Schema that the reply is to fit. See [Completion.Output].
	OutputSchema any `json:"output_schema,omitzero"`
	// Workspace is guidance on working in the session's folder. If the program may read that folder or use
	// `shell`, the host adds it to the system prompt, with facts about the folder.
	Workspace *string `json:"workspace,omitempty"`
}

// Tool is a tool that the program offers the model.
type Tool struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// Parameters is a JSON Schema of its arguments.
	Parameters any `json:"parameters"`
	// Needs is an executor that the program must be allowed for the tool to be offered.
	Needs string `json:"needs,omitzero"`
}

// Completion is a model's reply.
type Completion struct {
	Text string `json:"text"`
	// Calls has the tools that it wants used.
	Calls []Call `json:"calls,omitempty"`
	// Opaque is what the provider wants back unchanged.
	Opaque JSON `json:"opaque,omitempty"`
	// Finish is "stop", "tool-calls", "length", "refusal", or the provider's own word.
	Finish string `json:"finish"`
	// Refusal is the provider's explanation of a refusal, if it gave one.
	Refusal string `json:"refusal,omitzero"`
	// Output is the reply as a value, if it fits the prompt's OutputSchema.
	Output JSON `json:"output,omitempty"`
	// InvalidOutput says why the reply does not fit. A reply with tool calls has neither this nor Output.
	InvalidOutput string `json:"invalid_output,omitzero"`
	// Model is the server's name for the model that answered.
	Model string `json:"model,omitzero"`
	Usage Usage  `json:"usage"`
	// CostUSD is nil if the model has no price.
	CostUSD *float64 `json:"cost_usd,omitempty"`
}

// Call is a tool call in a [Completion].
type Call struct {
	ToolCall
	// Invalid says why it must not be run. Answer such a call with [ToolErrorCell].
	Invalid string `json:"invalid,omitzero"`
}

// Usage has the tokens that one call spent.
type Usage struct {
	InputTokens  int `json:"input_tokens"`
	OutputTokens int `json:"output_tokens"`
	// CachedTokens were read from the provider's cache, and CacheWriteTokens were written to it.
	CachedTokens     int `json:"cached_tokens"`
	CacheWriteTokens int `json:"cache_write_tokens"`
}

// Model calls a model.
func Model(prompt Prompt) Work[Completion] {
	return NewWork[Completion]("model", prompt)
}

// Cell is the assistant cell to append. The host refuses one with neither text nor calls.
func (completion Completion) Cell() Cell {
	said := &Utterance{Text: completion.Text, Opaque: completion.Opaque}
	for _, call := range completion.Calls {
		said.Calls = append(said.Calls, call.ToolCall)
	}
	return Cell{Assistant: said}
}
