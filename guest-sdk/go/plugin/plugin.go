// Package plugin is the SDK for flatrun plugins in Go: tools that touch whatever their table in the config
// grants. What a tool prints is shown live, as its progress.
package plugin

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"

	"flatrun/internal/values"
)

// Tool is a function that programs and models can use. [NewTool] makes one.
type Tool struct {
	name, description string
	input             reflect.Type
	isRegeneratable   bool
	run               func(*Call, json.RawMessage) (any, error)
}

// Call is one use of a tool.
type Call struct {
	Session string
	// IdempotencyKey is the same for each attempt at one piece of work.
	IdempotencyKey string

	attachments []attachment
}

type attachment struct {
	mediaType string
	bytes     []byte
}

// InvalidInputError says that the same input would fail again, so the work is not retried.
type InvalidInputError struct{ cause error }

var tools []Tool

// Serve says which tools the plugin has. Call it in main. A call is handled once main has returned.
func Serve(served ...Tool) {
	tools = append(tools, served...)
}

// NewTool makes a tool whose input is the struct In. A field of that is required unless it is a pointer or
// is tagged omitempty or omitzero. A `description` tag tells a model what it is for.
func NewTool[In, Out any](name, description string, run func(*Call, In) (Out, error)) Tool {
	tool := Tool{name: name, description: description, input: reflect.TypeFor[In]()}
	tool.run = func(call *Call, text json.RawMessage) (any, error) {
		input, err := values.Decode[In](text)
		if err == nil {
			err = schemaOf(tool.input, nil).checkRequired(text, "")
		}
		if err != nil {
			return nil, &InvalidInputError{err}
		}
		return run(call, input)
	}
	return tool
}

// Regeneratable says that the tool changes nothing. It may then be run again after a crash, and a fold may
// drop its results.
func (tool Tool) Regeneratable() Tool {
	tool.isRegeneratable = true
	return tool
}

// Attach adds bytes to the result, with a media type such as "image/png".
func (call *Call) Attach(mediaType string, content []byte) {
	call.attachments = append(call.attachments, attachment{mediaType, bytes.Clone(content)})
}

// InvalidInput gives an [InvalidInputError]. It formats as fmt.Errorf does.
func InvalidInput(format string, arguments ...any) error {
	return &InvalidInputError{fmt.Errorf(format, arguments...)}
}

func (invalid *InvalidInputError) Error() string { return invalid.cause.Error() }

func (invalid *InvalidInputError) Unwrap() error { return invalid.cause }

func serve(name string, call *Call, input json.RawMessage) (json.RawMessage, error) {
	for _, tool := range tools {
		if tool.name == name {
			result, err := tool.run(call, input)
			if err != nil {
				return nil, err
			}
			return values.Encode(result)
		}
	}
	return nil, InvalidInput("the plugin has no tool `%s`", name)
}
