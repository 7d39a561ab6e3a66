//go:build wasip1

// Package wit has the types of flatrun's worlds as they lie in memory. The WIT files explain each.
package wit

import "flatrun/internal/abi"

type (
	String = abi.String

	Env struct {
		Session     String
		NowMS, Seed uint64
		Settings    String
		Views       Views
		Call        abi.Variant[Fold]
		Extra       String
	}
	Views struct {
		Turn                      uint64
		LastTerminal              abi.Option[String]
		OpenWork                  uint32
		Cells, ContextTokens      uint64
		ContextWindow             abi.Option[uint64]
		InputTokens, OutputTokens uint64
	}
	Reduction struct {
		Event     Event
		Proposals abi.List[Proposal]
	}
	Proposal struct {
		Program String
		Outcome Outcome
	}
	Fold struct {
		Reason               uint8
		Cells, Full          abi.List[Cell]
		Focus                abi.Option[String]
		Tokens, TargetTokens uint64
		Joined               abi.Option[Joined]
	}
)

const (
	CallMapper = iota
	CallReducer
	CallCompact
)

type (
	Event   = abi.Variant[Settlement]
	Message struct {
		ID, Sender, Topic, Body String
		Attachments             abi.List[Attachment]
		Delivery                uint8
		OpensTurn               bool
	}
	Signal struct{ Source, Name, Payload String }
	Joined struct {
		After     Continuation
		Seals     abi.List[Sealed]
		Remaining uint32
	}
	Sealed struct {
		Index uint32
		Seal  abi.Variant[Failure]
	}
	Failure    struct{ Kind, Message String }
	Settlement struct {
		Control          Control
		Restart, Payload String
	}
)

const (
	EventMessage = iota
	EventJoined
	EventSettled
	EventSignal
)

const (
	SealOK = iota
	SealFailed
	SealCancelled
	SealAbandoned
)

type (
	Cell      = abi.Variant[Utterance]
	Utterance struct {
		Text   String
		Calls  abi.List[ToolCall]
		Opaque abi.Option[String]
	}
	ToolCall   struct{ ID, Name, Arguments String }
	ToolResult struct {
		CallID  String
		Content Content
		Failed  bool
	}
	Content struct {
		Text        String
		Attachments abi.List[Attachment]
	}
	Attachment struct{ MediaType, Digest String }
)

const (
	CellUser = iota
	CellAssistant
	CellToolResult
	CellCard
	CellNotice
)

type (
	Outcome = abi.Variant[Control]
	Control struct {
		Condition uint8
		Meta      String
		After     abi.Option[Continuation]
	}
	Continuation struct{ Label, Captured String }
)

const (
	OutcomeDone = iota
	OutcomeControl
	OutcomeAbort
)

type (
	Effect      = abi.Variant[Batch]
	Emission    struct{ Name, Payload String }
	Entry       struct{ Key, Value String }
	Post        struct{ Session, Topic, Body String }
	ContextNeed struct {
		KeepTurns abi.Option[uint32]
		Focus     abi.Option[String]
	}
	Batch struct {
		Work       abi.List[Work]
		Join       abi.Variant[uint32]
		After      abi.Option[Continuation]
		Limit      abi.Option[uint32]
		Background bool
	}
	Work struct {
		Executor, Input String
		CallID          abi.Option[String]
		TimeoutMS       abi.Option[uint64]
		Retries         uint32
		Extra           abi.Option[String]
	}
)

const (
	EffectSpawn = iota
	EffectCancel
	EffectKVSet
	EffectKVDelete
	EffectPost
	EffectEmit
	EffectAppend
	EffectNeedContext
	EffectReply
	EffectCard
	EffectAccept
	EffectOnBehalfOf
)

const (
	JoinAll = iota
	JoinEach
	JoinFirst
)
