package plugin

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"flatrun/internal/abi"
	"flatrun/internal/entry"
	"flatrun/internal/values"
	"flatrun/internal/wit"
)

// The host adapts WASI 0.1, which Go's runtime needs, for a plugin that exports this. It calls the tools
// instead.
//
//go:wasmexport _start
func start() {}

//go:wasmexport tools
func describeTools() uint32 {
	var described abi.List[wit.Tool]
	err := entry.Run(func() error {
		if len(tools) == 0 {
			return errors.New("the plugin's main gives no tool to plugin.Serve")
		}
		described = abi.LowerList(tools, lowerTool)
		return nil
	})
	if err != nil {
		// This export has no result for a failure, so the host shows stderr.
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	return abi.Result(described)
}

func lowerTool(tool Tool) wit.Tool {
	parameters := schemaOf(tool.input, nil)
	if parameters.Type != "object" {
		panic(fmt.Sprintf("the tool `%s` must take a struct or a map, not %v", tool.name, tool.input))
	}
	text, err := values.Encode(parameters)
	if err != nil {
		panic(err)
	}
	return wit.Tool{
		Name: abi.LowerString(tool.name), Description: abi.LowerString(tool.description),
		Parameters: abi.Keep(text), Regeneratable: tool.isRegeneratable, Extra: abi.LowerString("{}"),
	}
}

// The request comes as the address and the length of each of its five strings.
//
//go:wasmexport call
func callTool(
	toolAt, toolSize, inputAt, inputSize, sessionAt, sessionSize, keyAt, keySize, _, _ uint32,
) uint32 {
	text := func(at, size uint32) string { return abi.LiftString(abi.String{Address: at, Length: size}) }
	tool, input := text(toolAt, toolSize), json.RawMessage(text(inputAt, inputSize))
	call := &Call{Session: text(sessionAt, sessionSize), IdempotencyKey: text(keyAt, keySize)}
	var result wit.CallResult
	err := entry.Run(func() error {
		value, err := serve(tool, call, input)
		abi.Put(&result, wit.ResultOK, wit.Output{
			Value:       abi.LowerString(string(value)),
			Attachments: abi.LowerList(call.attachments, lowerAttachment),
		})
		return err
	})
	if err != nil {
		var failure wit.CallFailure
		abi.Put(&failure, wit.FailureError, abi.LowerString(err.Error()))
		if _, isInvalid := errors.AsType[*InvalidInputError](err); isInvalid {
			failure.Case = wit.FailureInvalidInput
		}
		abi.Put(&result, wit.ResultError, failure)
	}
	return abi.Result(result)
}

func lowerAttachment(it attachment) wit.OutputAttachment {
	return wit.OutputAttachment{MediaType: abi.LowerString(it.mediaType), Bytes: abi.Keep(it.bytes)}
}
