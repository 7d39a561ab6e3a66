package flatrun

import (
	"fmt"
	"slices"
	"unicode/utf8"

	"flatrun/internal/abi"
	"flatrun/internal/values"
	"flatrun/internal/wit"
)

func lowerControl(it *Control) wit.Control {
	condition := slices.Index(conditions, it.Condition)
	if condition < 0 {
		panic(fmt.Sprintf("the condition must be one of %q, not %q", conditions, it.Condition))
	}
	after := abi.LowerOption(it.After, lowerContinuation)
	return wit.Control{Condition: uint8(condition), Meta: lowerJSON(it.Meta), After: after}
}

func lowerContinuation(it Continuation) wit.Continuation {
	return wit.Continuation{Label: abi.LowerString(it.Label), Captured: lowerJSON(it.Captured)}
}

func lowerEffect(it Effect) (effect wit.Effect) {
	switch {
	case it.Spawn != nil:
		abi.Put(&effect, wit.EffectSpawn, lowerBatch(it.Spawn))
	case it.Cancel != nil:
		abi.Put(&effect, wit.EffectCancel, abi.LowerString(*it.Cancel))
	case it.Set != nil:
		key := abi.LowerString(checkKey(it.Set.Key))
		abi.Put(&effect, wit.EffectKVSet, wit.Entry{Key: key, Value: lowerJSON(it.Set.Value)})
	case it.Delete != nil:
		abi.Put(&effect, wit.EffectKVDelete, abi.LowerString(checkKey(*it.Delete)))
	case it.Post != nil:
		session, topic := abi.LowerString(it.Post.Session), abi.LowerString(it.Post.Topic)
		body := lowerJSON(it.Post.Body)
		abi.Put(&effect, wit.EffectPost, wit.Post{Session: session, Topic: topic, Body: body})
	case it.Emit != nil:
		name := abi.LowerString(it.Emit.Name)
		abi.Put(&effect, wit.EffectEmit, wit.Emission{Name: name, Payload: lowerJSON(it.Emit.Payload)})
	case it.Append != nil:
		abi.Put(&effect, wit.EffectAppend, lowerCell(*it.Append))
	case it.NeedContext != nil:
		lowerTurns := func(turns int) uint32 { return count("KeepTurns", turns) }
		abi.Put(&effect, wit.EffectNeedContext, wit.ContextNeed{
			KeepTurns: abi.LowerOption(it.NeedContext.KeepTurns, lowerTurns),
			Focus:     abi.LowerOption(it.NeedContext.Focus, abi.LowerString),
		})
	case it.Reply != nil:
		abi.Put(&effect, wit.EffectReply, lowerJSON(it.Reply))
	case it.Card != nil:
		abi.Put(&effect, wit.EffectCard, abi.LowerString(*it.Card))
	case it.Accept != nil:
		abi.Put(&effect, wit.EffectAccept, *it.Accept)
	default:
		abi.Put(&effect, wit.EffectOnBehalfOf, abi.LowerString(*it.OnBehalfOf))
	}
	return effect
}

func lowerBatch(it *RawBatch) wit.Batch {
	batch := wit.Batch{
		Work: abi.LowerList(it.Work, lowerWork), After: abi.LowerOption(it.After, lowerContinuation),
		Limit: abi.LowerOption(it.Limit, abi.Same), Background: it.Background,
	}
	switch {
	case it.Join.First != nil:
		abi.Put(&batch.Join, wit.JoinFirst, *it.Join.First)
	case it.Join.Each:
		batch.Join.Case = wit.JoinEach
	default:
		batch.Join.Case = wit.JoinAll
	}
	return batch
}

func lowerWork(it RawWork) wit.Work {
	return wit.Work{
		Executor: abi.LowerString(it.Executor), Input: lowerJSON(it.Input),
		CallID: abi.LowerOption(it.CallID, abi.LowerString), Retries: it.Retries,
		TimeoutMS: abi.LowerOption(it.TimeoutMS, abi.Same), Extra: lowerOptionalJSON(it.Extra),
	}
}

func lowerCell(it Cell) (cell wit.Cell) {
	switch {
	case it.User != nil:
		abi.Put(&cell, wit.CellUser, lowerContent(*it.User))
	case it.Assistant != nil:
		abi.Put(&cell, wit.CellAssistant, wit.Utterance{
			Text: abi.LowerString(it.Assistant.Text), Calls: abi.LowerList(it.Assistant.Calls, lowerCall),
			Opaque: lowerOptionalJSON(it.Assistant.Opaque),
		})
	case it.ToolResult != nil:
		abi.Put(&cell, wit.CellToolResult, wit.ToolResult{
			CallID: abi.LowerString(it.ToolResult.CallID), Content: lowerContent(it.ToolResult.Content),
			Failed: it.ToolResult.Failed,
		})
	case it.Card != nil:
		abi.Put(&cell, wit.CellCard, abi.LowerString(*it.Card))
	case it.Notice != nil:
		abi.Put(&cell, wit.CellNotice, abi.LowerString(*it.Notice))
	default:
		requireOne("Cell")
	}
	return cell
}

func lowerCall(it ToolCall) wit.ToolCall {
	id, name := abi.LowerString(it.ID), abi.LowerString(it.Name)
	return wit.ToolCall{ID: id, Name: name, Arguments: lowerJSON(it.Arguments)}
}

func lowerContent(it Content) wit.Content {
	lower := func(it Attachment) wit.Attachment {
		return wit.Attachment{MediaType: abi.LowerString(it.MediaType), Digest: abi.LowerString(it.Digest)}
	}
	return wit.Content{Text: abi.LowerString(it.Text), Attachments: abi.LowerList(it.Attachments, lower)}
}

// lowerJSON takes nil for null, as encoding/json does.
func lowerJSON(it JSON) wit.String {
	switch {
	case len(it) == 0:
		return abi.LowerString(values.Null)
	case utf8.Valid(it):
		return abi.Keep(it)
	}
	return abi.LowerString(string(it))
}

func lowerOptionalJSON(it JSON) abi.Option[wit.String] {
	if isNull(it) {
		return abi.Option[wit.String]{}
	}
	return abi.Option[wit.String]{IsSome: true, Value: lowerJSON(it)}
}
