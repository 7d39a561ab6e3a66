package flatrun

import (
	"bytes"
	"time"

	"flatrun/internal/abi"
	"flatrun/internal/wit"
)

// The cases of the world's enums, in its order.
var (
	conditions = []Condition{NeedCompact, NeedCredential, NeedAttach, NeedElicit, NeedInterruptSettle}
	deliveries = []Delivery{Steer, InterruptImmediate, Queue}
	reasons    = []CompactReason{ReasonOverflow, ReasonNeed, ReasonUser}
)

func liftEnv(env *wit.Env) (cx *Context, lifted call) {
	views := &env.Views
	cx = &Context{
		Session: text(env.Session), Now: time.UnixMilli(int64(env.NowMS)).UTC(), Seed: env.Seed,
		settings: liftJSON(env.Settings), extra: liftJSON(env.Extra),
		Views: Views{
			views.Turn, abi.LiftOption(views.LastTerminal, text), int(views.OpenWork), int(views.Cells),
			int(views.ContextTokens), abi.LiftOption(views.ContextWindow, liftInt), int(views.InputTokens),
			int(views.OutputTokens),
		},
	}
	switch env.Call.Case {
	case wit.CallMapper:
		return cx, call{seat: mapperSeat, event: liftEvent(abi.Payload[wit.Event](&env.Call))}
	case wit.CallReducer:
		it := abi.Payload[wit.Reduction](&env.Call)
		return cx, call{reducerSeat, liftEvent(&it.Event), abi.LiftList(it.Proposals, liftProposal)}
	}
	it := abi.Payload[wit.Fold](&env.Call)
	cx.Fold = &Fold{
		Cells: abi.LiftList(it.Cells, liftCell), Full: abi.LiftList(it.Full, liftCell),
		Reason: reasons[it.Reason], Tokens: int(it.Tokens), TargetTokens: int(it.TargetTokens),
	}
	if it.Focus.IsSome {
		cx.Fold.Focus = text(it.Focus.Value)
	}
	return cx, call{seat: strategySeat, event: Event{Joined: abi.LiftOption(it.Joined, liftJoined)}}
}

func liftEvent(event *wit.Event) Event {
	switch event.Case {
	case wit.EventMessage:
		it := abi.Payload[wit.Message](event)
		return Event{Message: &Message[JSON]{
			text(it.ID), text(it.Sender), text(it.Topic), liftJSON(it.Body),
			abi.LiftList(it.Attachments, liftAttachment), deliveries[it.Delivery], it.OpensTurn,
		}}
	case wit.EventJoined:
		return Event{Joined: new(liftJoined(*abi.Payload[wit.Joined](event)))}
	case wit.EventSettled:
		it := abi.Payload[wit.Settlement](event)
		raised, restart, payload := liftControl(&it.Control), text(it.Restart), liftJSON(it.Payload)
		return Event{Settled: &Settlement{raised.Condition, raised.Meta, raised.After, restart, payload}}
	}
	it := abi.Payload[wit.Signal](event)
	return Event{Signal: &Signal[JSON]{text(it.Source), text(it.Name), liftJSON(it.Payload)}}
}

func liftJoined(it wit.Joined) Joined {
	return Joined{liftContinuation(it.After), abi.LiftList(it.Seals, liftSealed), int(it.Remaining)}
}

func liftSealed(it *wit.Sealed) Sealed {
	sealed := Sealed{Index: int(it.Index)}
	switch it.Seal.Case {
	case wit.SealOK:
		sealed.Seal.OK = liftJSON(*abi.Payload[wit.String](&it.Seal))
	case wit.SealFailed:
		failure := abi.Payload[wit.Failure](&it.Seal)
		sealed.Seal.Failed = &Failure{text(failure.Kind), text(failure.Message)}
	case wit.SealCancelled:
		sealed.Seal.Cancelled = liftTextCase(&it.Seal)
	case wit.SealAbandoned:
		sealed.Seal.Abandoned = true
	}
	return sealed
}

func liftContinuation(it wit.Continuation) Continuation {
	return Continuation{text(it.Label), liftJSON(it.Captured)}
}

func liftControl(it *wit.Control) *Control {
	return &Control{conditions[it.Condition], liftJSON(it.Meta), abi.LiftOption(it.After, liftContinuation)}
}

func liftProposal(it *wit.Proposal) Proposal {
	proposal := Proposal{Program: text(it.Program)}
	switch it.Outcome.Case {
	case wit.OutcomeDone:
		proposal.Outcome.Done = abi.LiftList(*abi.Payload[abi.List[wit.Effect]](&it.Outcome), liftEffect)
	case wit.OutcomeControl:
		proposal.Outcome.Control = liftControl(abi.Payload[wit.Control](&it.Outcome))
	case wit.OutcomeAbort:
		proposal.Outcome.Abort = liftTextCase(&it.Outcome)
	}
	return proposal
}

func liftEffect(from *wit.Effect) (effect Effect) {
	switch from.Case {
	case wit.EffectSpawn:
		effect.Spawn = liftBatch(abi.Payload[wit.Batch](from))
	case wit.EffectCancel:
		effect.Cancel = liftTextCase(from)
	case wit.EffectKVSet:
		effect.Set = new(liftEntry(abi.Payload[wit.Entry](from)))
	case wit.EffectKVDelete:
		effect.Delete = liftTextCase(from)
	case wit.EffectPost:
		it := abi.Payload[wit.Post](from)
		effect.Post = &Post{text(it.Session), text(it.Topic), liftJSON(it.Body)}
	case wit.EffectEmit:
		it := abi.Payload[wit.Emission](from)
		effect.Emit = &Emission{text(it.Name), liftJSON(it.Payload)}
	case wit.EffectAppend:
		effect.Append = new(liftCell(abi.Payload[wit.Cell](from)))
	case wit.EffectNeedContext:
		it := abi.Payload[wit.ContextNeed](from)
		turns := abi.LiftOption(it.KeepTurns, liftInt)
		effect.NeedContext = &ContextNeed{turns, abi.LiftOption(it.Focus, text)}
	case wit.EffectReply:
		effect.Reply = liftJSON(*abi.Payload[wit.String](from))
	case wit.EffectCard:
		effect.Card = liftTextCase(from)
	case wit.EffectAccept:
		effect.Accept = new(*abi.Payload[uint32](from))
	case wit.EffectOnBehalfOf:
		effect.OnBehalfOf = liftTextCase(from)
	}
	return effect
}

func liftBatch(it *wit.Batch) *RawBatch {
	join := Join{Each: it.Join.Case == wit.JoinEach}
	if it.Join.Case == wit.JoinFirst {
		join.First = new(*abi.Payload[uint32](&it.Join))
	}
	after, limit := abi.LiftOption(it.After, liftContinuation), abi.LiftOption(it.Limit, abi.Same)
	return &RawBatch{abi.LiftList(it.Work, liftWork), join, after, limit, it.Background}
}

func liftWork(it *wit.Work) RawWork {
	callID, timeout := abi.LiftOption(it.CallID, text), abi.LiftOption(it.TimeoutMS, abi.Same)
	extra := liftOptionalJSON(it.Extra)
	return RawWork{text(it.Executor), liftJSON(it.Input), callID, timeout, it.Retries, extra}
}

func liftEntry(it *wit.Entry) Entry[JSON] {
	return Entry[JSON]{text(it.Key), liftJSON(it.Value)}
}

func liftCell(from *wit.Cell) (cell Cell) {
	switch from.Case {
	case wit.CellUser:
		cell.User = new(liftContent(abi.Payload[wit.Content](from)))
	case wit.CellAssistant:
		it := abi.Payload[wit.Utterance](from)
		calls := abi.LiftList(it.Calls, liftCall)
		cell.Assistant = &Utterance{text(it.Text), calls, liftOptionalJSON(it.Opaque)}
	case wit.CellToolResult:
		it := abi.Payload[wit.ToolResult](from)
		cell.ToolResult = &ToolResult{text(it.CallID), liftContent(&it.Content), it.Failed}
	case wit.CellCard:
		cell.Card = liftTextCase(from)
	case wit.CellNotice:
		cell.Notice = liftTextCase(from)
	}
	return cell
}

func liftCall(it *wit.ToolCall) ToolCall {
	return ToolCall{text(it.ID), text(it.Name), liftJSON(it.Arguments)}
}

func liftContent(it *wit.Content) Content {
	return Content{text(it.Text), abi.LiftList(it.Attachments, liftAttachment)}
}

func liftAttachment(it *wit.Attachment) Attachment {
	return Attachment{MediaType: text(it.MediaType), Digest: text(it.Digest)}
}

func text(it wit.String) string { return abi.LiftString(it) }

func liftTextCase[Largest any](it *abi.Variant[Largest]) *string {
	return new(text(*abi.Payload[wit.String](it)))
}

func liftInt[T uint32 | uint64](number T) int { return int(number) }

func liftJSON(it wit.String) JSON { return bytes.Clone(it.Items()) }

func liftOptionalJSON(it abi.Option[wit.String]) JSON {
	if !it.IsSome {
		return nil
	}
	return liftJSON(it.Value)
}
