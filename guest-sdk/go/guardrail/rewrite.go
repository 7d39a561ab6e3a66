package guardrail

import (
	"bytes"
	"slices"
	"strings"

	"flatrun"
)

// refusedExecutor is the name of no executor, so its work fails at once. It holds a refused call's place in
// the batch, which keeps the other items' indexes and the count in Join.First right.
const refusedExecutor = "refused-by-guardrail"

// rewrite makes one proposal's effects anew, by what a guardrail's functions let through. It changes nothing
// that the proposal points to.
type rewrite struct {
	// refusal says why a model call was refused.
	refusal *string
	check   *checker
	program string
	tools   map[string]string
	// changed has each changed tool call's input, by its id.
	changed map[string]change
}

type change struct{ before, after flatrun.JSON }

func newRewrite(check *checker, program string, tools map[string]string) *rewrite {
	return &rewrite{check: check, program: program, tools: tools, changed: map[string]change{}}
}

// effects gives a refusal as its error if a user's message is refused.
func (it *rewrite) effects(proposed []flatrun.Effect) (effects []flatrun.Effect, err error) {
	// Cells go first, so that no function sees the calls that follow from a refused message.
	var kept []flatrun.Effect
	for _, effect := range proposed {
		isDropped := false
		if effect.Append != nil {
			effect.Append, err = it.cell(*effect.Append)
			isDropped = effect.Append == nil
		} else if effect.Reply != nil {
			effect.Reply, err = it.check.value(effect.Reply)
		}
		if err != nil {
			return nil, err
		}
		if !isDropped {
			kept = append(kept, effect)
		}
	}
	for _, effect := range kept {
		if effect.Spawn == nil {
			effects = append(effects, effect)
		} else if effects, err = it.spawn(*effect.Spawn, effects); err != nil {
			return nil, err
		}
	}
	for _, effect := range effects {
		if cell := effect.Append; cell != nil && cell.Assistant != nil {
			cell.Assistant = it.withCallsAsMade(*cell.Assistant)
		}
	}
	return effects, nil
}

// cell gives nil for a cell that is dropped.
func (it *rewrite) cell(cell flatrun.Cell) (*flatrun.Cell, error) {
	if cell.User != nil {
		text, err := it.check.userMessage(*cell.User)
		return new(flatrun.UserCell(text, cell.User.Attachments...)), err
	}
	if cell.ToolResult != nil {
		result := *cell.ToolResult
		text, err := it.check.toolResult(named(result, it.tools))
		if err != nil {
			reason, err := reasonOf(err)
			return new(flatrun.ToolErrorCell(result.CallID, reason)), err
		}
		result.Content.Text = text
		return &flatrun.Cell{ToolResult: &result}, nil
	}
	text, err := it.check.text(cell.Text())
	isBlank := strings.TrimSpace(text) == ""
	switch {
	case err != nil || text == cell.Text() || cell.Card != nil:
		return &cell, err
	case cell.Assistant != nil && (!isBlank || len(cell.Assistant.Calls) > 0):
		said := *cell.Assistant
		said.Text = text
		return &flatrun.Cell{Assistant: &said}, nil
	case isBlank:
		// The host takes no empty cell.
		return nil, nil
	}
	return new(flatrun.NoticeCell(text)), nil
}

// spawn adds the batch to effects, after the results of its refused calls.
func (it *rewrite) spawn(batch flatrun.RawBatch, effects []flatrun.Effect) ([]flatrun.Effect, error) {
	batch.Work = slices.Clone(batch.Work)
	for index, work := range batch.Work {
		input, err := it.check.input(it.program, work)
		if err == nil {
			if work.CallID != nil && !bytes.Equal(input, work.Input) {
				it.changed[*work.CallID] = change{work.Input, input}
			}
			batch.Work[index].Input = input
			continue
		}
		reason, err := reasonOf(err)
		if err != nil {
			return nil, err
		}
		if !isToolCall(it.program, work) {
			it.refusal = &reason
			return effects, nil
		}
		if work.CallID != nil {
			effects = append(effects, appending(flatrun.ToolErrorCell(*work.CallID, reason)))
		}
		refused := map[string]string{"executor": work.Executor, "reason": reason}
		batch.Work[index] = flatrun.RawWork{Executor: refusedExecutor, Input: flatrun.Encode(refused)}
	}
	return append(effects, flatrun.Effect{Spawn: &batch}), nil
}

// withCallsAsMade has the model shown the arguments that its result belongs to.
func (it *rewrite) withCallsAsMade(said flatrun.Utterance) *flatrun.Utterance {
	said.Calls = slices.Clone(said.Calls)
	for index, call := range said.Calls {
		if input, isChanged := it.changed[call.ID]; isChanged && bytes.Equal(input.before, call.Arguments) {
			said.Calls[index].Arguments = input.after
		}
	}
	return &said
}

func appending(cell flatrun.Cell) flatrun.Effect {
	return flatrun.Effect{Append: &cell}
}
