package guardrail

import (
	"fmt"
	"slices"

	"flatrun"
)

// childProgram is the name under which a child session runs a program of its own.
const childProgram = "program"

// HostSignal is what the host sends a reducer that has `screen = true`. At most one field is set.
type HostSignal struct {
	ToolResult *ToolResultSignal
	Draft      *DraftSignal
}

// ToolResultSignal says that a tool has ended, and that the proposal appends its result.
type ToolResultSignal struct {
	Work     uint64 `json:"work"`
	Executor string `json:"executor"`
	CallID   string `json:"call_id"`
}

// DraftSignal says that a model is answering, and that the proposal appends its text so far.
type DraftSignal struct {
	Work uint64 `json:"work"`
}

// NamedResult is a tool's result, with the name of the tool.
type NamedResult struct {
	CallID string
	// Tool is empty if it is not known, which is when the mapper itself answers a call from an earlier run.
	Tool        string
	Text        string
	Attachments []flatrun.Attachment
	Failed      bool
}

// View has the model and tool calls of any mapper's proposal, and what it adds to the conversation, in order.
type View struct {
	ModelCalls []flatrun.Prompt
	// ToolCalls has the work that answers a call, and a child program's work for a tool, whose ID is empty.
	// Name is its executor, and Arguments is its input.
	ToolCalls      []flatrun.ToolCall
	ToolResults    []NamedResult
	UserMessages   []flatrun.Content
	AssistantTexts []string
	// Reply is the last, which is the one that counts. It is nil if there is none.
	Reply flatrun.JSON
}

// HostSignalOf gives the event's payload, if it is one of the host's signals.
func HostSignalOf(event flatrun.Event) (signal HostSignal, err error) {
	if event.Signal == nil || event.Signal.Source != "host" {
		return signal, nil
	}
	switch event.Signal.Name {
	case "tool-result":
		signal.ToolResult, err = flatrun.Decode[*ToolResultSignal](event.Signal.Payload)
	case "draft":
		signal.Draft, err = flatrun.Decode[*DraftSignal](event.Signal.Payload)
	}
	return signal, err
}

// ViewOf reads one of the proposals that came with an event, from its effects alone.
func ViewOf(event flatrun.Event, proposal flatrun.Proposal) (View, error) {
	signal, err := HostSignalOf(event)
	if err != nil {
		return View{}, err
	}
	var view View
	tools := toolNames(signal, proposal.Outcome.Done)
	for _, effect := range proposal.Outcome.Done {
		switch {
		case effect.Spawn != nil:
			if err := view.addWork(proposal.Program, effect.Spawn.Work); err != nil {
				return View{}, err
			}
		case effect.Append != nil:
			view.addCell(*effect.Append, tools)
		case effect.Reply != nil:
			view.Reply = effect.Reply
		}
	}
	return view, nil
}

func (view *View) addWork(program string, batch []flatrun.RawWork) error {
	for _, work := range batch {
		if isToolCall(program, work) {
			view.ToolCalls = append(view.ToolCalls, toolCall(work))
		}
		if work.Executor == "model" {
			call, err := modelCall(work)
			if err != nil {
				return err
			}
			view.ModelCalls = append(view.ModelCalls, call)
		}
	}
	return nil
}

func (view *View) addCell(cell flatrun.Cell, tools map[string]string) {
	switch {
	case cell.User != nil:
		view.UserMessages = append(view.UserMessages, *cell.User)
	case cell.ToolResult != nil:
		view.ToolResults = append(view.ToolResults, named(*cell.ToolResult, tools))
	case cell.Assistant != nil && cell.Assistant.Text != "":
		view.AssistantTexts = append(view.AssistantTexts, cell.Assistant.Text)
	}
}

// toolNames is by the call's id.
func toolNames(signal HostSignal, effects []flatrun.Effect) map[string]string {
	if ended := signal.ToolResult; ended != nil {
		return map[string]string{ended.CallID: ended.Executor}
	}
	names := map[string]string{}
	for _, effect := range effects {
		if effect.Append != nil && effect.Append.Assistant != nil {
			for _, call := range effect.Append.Assistant.Calls {
				names[call.ID] = call.Name
			}
		}
	}
	return names
}

func named(result flatrun.ToolResult, tools map[string]string) NamedResult {
	attachments := slices.Clone(result.Content.Attachments)
	return NamedResult{result.CallID, tools[result.CallID], result.Content.Text, attachments, result.Failed}
}

// isToolCall counts a child program's work as the model's own calls, since a model may have written it.
func isToolCall(program string, work flatrun.RawWork) bool {
	switch work.Executor {
	case "echo", "timer", "inbox", "ask", "model":
		// Such work acts on nothing outside the session, or has a function of its own to check it.
		return work.CallID != nil
	}
	return work.CallID != nil || program == childProgram
}

func toolCall(work flatrun.RawWork) flatrun.ToolCall {
	call := flatrun.ToolCall{Name: work.Executor, Arguments: slices.Clone(work.Input)}
	if work.CallID != nil {
		call.ID = *work.CallID
	}
	return call
}

func modelCall(work flatrun.RawWork) (flatrun.Prompt, error) {
	call, err := flatrun.Decode[flatrun.Prompt](work.Input)
	if err != nil {
		err = fmt.Errorf("cannot read a model call: %w", err)
	}
	return call, err
}
