// The guardrail of ../README.md.
package main

import (
	"slices"
	"strings"

	"flatrun"
	"flatrun/guardrail"
)

var guard = guardrail.Guardrail{
	OnUserMessage: func(cx *flatrun.Context, message flatrun.Content) (string, error) {
		return hide(cx, message.Text)
	},
	OnModelCall:  checkModelCall,
	OnToolCall:   checkToolCall,
	OnToolResult: checkResult,
	OnText:       hide,
}

func main() {
	flatrun.Reducer(reduce)
}

func hide(_ *flatrun.Context, text string) (string, error) {
	if strings.Contains(text, "forbidden") {
		return "", guardrail.Refuse("That is refused.")
	}
	hidden := strings.NewReplacer("secret", "[x]", "private", "[x]", "4242", "[n]", "erase", "")
	return hidden.Replace(text), nil
}

func checkModelCall(_ *flatrun.Context, call *flatrun.Prompt) error {
	switch call.System {
	case "closed":
		return guardrail.Refuse("We are closed.")
	case "replace":
		call.System = "replaced"
		isCompact := func(tool flatrun.Tool) bool { return tool.Name == "compact" }
		call.Tools = slices.DeleteFunc(call.Tools, isCompact)
	}
	return nil
}

func checkToolCall(_ *flatrun.Context, call *flatrun.ToolCall) error {
	if call.Name != "shell" {
		return nil
	}
	arguments, err := flatrun.Decode[map[string]string](call.Arguments)
	if strings.Contains(arguments["command"], "denied") {
		return guardrail.Refuse("That is not run.")
	}
	if strings.Contains(arguments["command"], "loud") {
		arguments["command"] = strings.ReplaceAll(arguments["command"], "loud", "quiet")
		call.Arguments = flatrun.Encode(arguments)
	}
	return err
}

func checkResult(cx *flatrun.Context, result guardrail.NamedResult) (string, error) {
	text, err := hide(cx, result.Text)
	if text != result.Text {
		text = result.Tool + ": " + text
	}
	return text, err
}

func reduce(cx *flatrun.Context, event flatrun.Event, proposals []flatrun.Proposal) error {
	signal, err := guardrail.HostSignalOf(event)
	if err != nil {
		return err
	}
	for _, proposal := range proposals {
		view, err := guardrail.ViewOf(event, proposal)
		if err != nil {
			return err
		}
		cx.Set("seen", describe(signal, view))
	}
	return guard.Reduce(cx, event, proposals)
}

func describe(signal guardrail.HostSignal, view guardrail.View) (seen []string) {
	if signal.ToolResult != nil {
		seen = append(seen, "signal "+signal.ToolResult.Executor)
	}
	for _, message := range view.UserMessages {
		seen = append(seen, "user "+message.Text)
	}
	for _, call := range view.ModelCalls {
		seen = append(seen, "model "+call.System)
	}
	for _, text := range view.AssistantTexts {
		seen = append(seen, "text "+text)
	}
	for _, call := range view.ToolCalls {
		seen = append(seen, "call "+call.Name)
	}
	for _, result := range view.ToolResults {
		seen = append(seen, "result "+result.Tool)
	}
	if view.Reply != nil {
		seen = append(seen, "reply")
	}
	return seen
}
