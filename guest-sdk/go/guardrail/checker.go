package guardrail

import (
	"bytes"
	"errors"
	"maps"

	"flatrun"
)

type members = map[string]flatrun.JSON

// checker calls a guardrail's functions in one run. Each method gives what is let through.
type checker struct {
	guard Guardrail
	cx    *flatrun.Context
	// texts has each text so far. A reply usually repeats its assistant cell, and a function that counts must
	// count it once.
	texts map[string]string
}

func newChecker(guard Guardrail, cx *flatrun.Context) *checker {
	return &checker{guard, cx, map[string]string{"": ""}}
}

func (check *checker) userMessage(message flatrun.Content) (string, error) {
	if check.guard.OnUserMessage == nil {
		return message.Text, nil
	}
	return check.guard.OnUserMessage(check.cx, message)
}

func (check *checker) toolResult(result NamedResult) (string, error) {
	if check.guard.OnToolResult == nil {
		return result.Text, nil
	}
	return check.guard.OnToolResult(check.cx, result)
}

func (check *checker) text(text string) (string, error) {
	if check.guard.OnText == nil {
		return text, nil
	}
	if known, isKnown := check.texts[text]; isKnown {
		return known, nil
	}
	checked, err := check.guard.OnText(check.cx, text)
	if err != nil {
		checked, err = reasonOf(err)
	}
	check.texts[text] = checked
	return checked, err
}

func (check *checker) value(value flatrun.JSON) (flatrun.JSON, error) {
	if check.guard.OnText == nil {
		return value, nil
	}
	return rewriteJSON(value, check.text)
}

func (check *checker) input(program string, work flatrun.RawWork) (input flatrun.JSON, err error) {
	if isToolCall(program, work) {
		if work.Input, err = check.toolInput(work); err != nil {
			return nil, err
		}
	}
	switch work.Executor {
	case "model":
		return check.modelInput(work)
	case "ask":
		return check.question(work)
	}
	return work.Input, nil
}

func (check *checker) toolInput(work flatrun.RawWork) (flatrun.JSON, error) {
	if check.guard.OnToolCall == nil {
		return work.Input, nil
	}
	call := toolCall(work)
	id := call.ID
	if err := check.guard.OnToolCall(check.cx, &call); err != nil {
		return nil, err
	}
	if call.ID != id || call.Name != work.Executor {
		return nil, errors.New("OnToolCall may change a call's arguments, but not its id or name")
	}
	return call.Arguments, nil
}

func (check *checker) modelInput(work flatrun.RawWork) (flatrun.JSON, error) {
	if check.guard.OnModelCall == nil {
		return work.Input, nil
	}
	call, err := modelCall(work)
	if err != nil {
		return nil, err
	}
	before := membersOf(flatrun.Encode(call))
	if err := check.guard.OnModelCall(check.cx, &call); err != nil {
		return nil, err
	}
	after, input := membersOf(flatrun.Encode(call)), membersOf(work.Input)
	if maps.EqualFunc(before, after, func(a, b flatrun.JSON) bool { return bytes.Equal(a, b) }) {
		return work.Input, nil
	}
	// The other members keep their text, with the order of their keys, whether or not Prompt has their field.
	for name := range before {
		if after[name] == nil {
			delete(input, name)
		}
	}
	for name, value := range after {
		if !bytes.Equal(value, before[name]) {
			input[name] = value
		}
	}
	return flatrun.Encode(input), nil
}

// question leaves an input with no question for the host to refuse.
func (check *checker) question(work flatrun.RawWork) (flatrun.JSON, error) {
	input := membersOf(work.Input)
	if !bytes.HasPrefix(input["question"], []byte(`"`)) {
		return work.Input, nil
	}
	checked, err := check.value(input["question"])
	if err != nil || bytes.Equal(checked, input["question"]) {
		return work.Input, err
	}
	input["question"] = checked
	return flatrun.Encode(input), nil
}

// membersOf gives none for what is not an object.
func membersOf(value flatrun.JSON) members {
	if found, err := flatrun.Decode[members](value); err == nil && found != nil {
		return found
	}
	return members{}
}
