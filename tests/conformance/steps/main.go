// The program of handlers and steps in Go. A label is its type's name, unless a Label method gives another.
package main

import (
	"fmt"
	"math"
	"time"

	"flatrun"
)

const language, text = "go", "żółć 世界 🦀"

type (
	Context = flatrun.Context
	object  = map[string]any
)

func main() {
	flatrun.Mapper(
		flatrun.OnTopic("chain", chain), flatrun.OnStep[added](), flatrun.OnStep[finished](),
		flatrun.OnTopic("fan", fan), flatrun.OnTopic("fan-fails", fanFails), flatrun.OnStep[gathered](),
		flatrun.OnTopic("each", each), flatrun.OnStep[counted](),
		flatrun.OnTopic("wait", wait), flatrun.OnTopic("cancel", cancel), flatrun.OnStep[woken](),
		flatrun.OnTopic("quorum", quorum), flatrun.OnStep[agreed](),
		flatrun.OnTopic("try", try), flatrun.OnStep[*tried](),
		flatrun.OnTopic("renamed", renamed), flatrun.OnStep[resumed](),
		flatrun.OnTopic("raise", raise), flatrun.OnStep[answered](),
		flatrun.OnTopic("whole", whole),
		flatrun.OnTopic("emit", emit), flatrun.OnSignal("ping", ping),
	)
	flatrun.Strategy(compact, flatrun.OnStep[summarised]())
}

func chain(cx *Context, message flatrun.Message[int]) error {
	cx.Spawn(flatrun.Echo(message.Body).Then(added{Amount: 10}))
	return nil
}

type added struct {
	Amount int `json:"amount"`
}

func (step added) Run(cx *Context, result int) error {
	cx.Spawn(flatrun.Echo(result + step.Amount).Then(finished{}))
	return nil
}

type finished struct{}

func (finished) Run(cx *Context, result int) error {
	cx.Reply(result)
	return nil
}

func fan(cx *Context, message flatrun.Message[[]int]) error {
	cx.Spawn(flatrun.All(flatrun.Map(message.Body, flatrun.Echo)...).Then(gathered{text}))
	return nil
}

func fanFails(cx *Context, _ flatrun.Message[any]) error {
	cx.Spawn(flatrun.All(flatrun.Echo(1), flatrun.NewWork[int]("unknown", nil)).Then(gathered{text}))
	return nil
}

type gathered struct {
	Note string `json:"note"`
}

func (step gathered) Run(cx *Context, results flatrun.Results[int]) error {
	cx.Reply(object{"results": results, "note": step.Note})
	return nil
}

func each(cx *Context, message flatrun.Message[[]int]) error {
	cx.Spawn(flatrun.Each(flatrun.Map(message.Body, flatrun.Echo)...).Then(counted{}))
	return nil
}

type counted struct{}

func (counted) Run(cx *Context, item flatrun.Item[int]) error {
	cx.Set(fmt.Sprint("each/", item.Index), []int{item.Value, item.Remaining})
	return nil
}

func wait(cx *Context, message flatrun.Message[time.Duration]) error {
	timer := flatrun.After(message.Body * time.Millisecond)
	race := flatrun.Race(flatrun.Inbox[any]("go").Untyped(), timer.Untyped())
	cx.Spawn(race.Then(woken{text, math.MaxUint64}))
	return nil
}

func cancel(cx *Context, _ flatrun.Message[any]) error {
	cx.Cancel(woken{})
	cx.Reply("cancelled")
	return nil
}

type woken struct {
	Note  string `json:"note"`
	Count uint64 `json:"count"`
}

func (step woken) Run(cx *Context, winner flatrun.Item[flatrun.JSON]) (err error) {
	var received flatrun.Received[any]
	if winner.Index == 0 {
		received, err = flatrun.Decode[flatrun.Received[any]](winner.Value)
	} else {
		_, err = flatrun.Decode[flatrun.Fired](winner.Value)
	}
	cx.Reply(object{
		"language": language, "index": winner.Index, "body": received.Body,
		"note": step.Note, "count": step.Count,
	})
	return err
}

func quorum(cx *Context, _ flatrun.Message[any]) error {
	one, two := flatrun.Echo(1).Untyped(), flatrun.Echo(2).Untyped()
	cx.Spawn(flatrun.First(2, one, flatrun.After(time.Hour).Untyped(), two).Then(agreed{}))
	return nil
}

type agreed struct{}

func (agreed) Run(cx *Context, joined flatrun.Joined) error {
	var results []int
	for _, sealed := range joined.Seals {
		if result, err := flatrun.Value[int](sealed); err == nil {
			results = append(results, result)
		}
	}
	cx.Reply(results)
	return nil
}

func try(cx *Context, message flatrun.Message[string]) error {
	cx.Spawn(flatrun.NewWork[int](message.Body, 1).Then(&tried{text}))
	return nil
}

// tried has its methods on a pointer.
type tried gathered

func (step *tried) Run(cx *Context, result int) error {
	cx.Reply(object{"result": result, "note": step.Note})
	return nil
}

func (step *tried) Failed(cx *Context, err *flatrun.WorkError) error {
	cx.Reply(object{"kind": err.Kind, "index": err.Index, "note": step.Note})
	return nil
}

func renamed(cx *Context, _ flatrun.Message[any]) error {
	cx.Spawn(flatrun.Inbox[any]("go").Then(resumed{text, math.MaxUint64}))
	return nil
}

type resumed woken

func (resumed) Label() string { return "Resume" }

func (step resumed) Run(cx *Context, received flatrun.Received[any]) error {
	cx.Reply(object{"language": language, "body": received.Body, "note": step.Note, "count": step.Count})
	return nil
}

func raise(cx *Context, message flatrun.Message[any]) error {
	return cx.Raise(flatrun.NeedElicit, message.Body, answered{text})
}

type answered gathered

func (step answered) Run(cx *Context, settlement flatrun.Settlement) error {
	cx.Reply(object{"restart": settlement.Restart, "payload": settlement.Payload, "note": step.Note})
	return nil
}

func whole(cx *Context, message flatrun.Message[int]) error {
	cx.Reply(object{"topic": message.Topic, "body": message.Body})
	return nil
}

func emit(cx *Context, message flatrun.Message[int]) error {
	cx.Emit("unheard", nil)
	cx.Emit("ping", message.Body)
	return nil
}

func ping(cx *Context, signal flatrun.Signal[int]) error {
	cx.Reply(object{"ping": signal.Payload})
	return nil
}

func compact(cx *Context, fold *flatrun.Fold) error {
	cx.Spawn(flatrun.Model(flatrun.Prompt{Cells: fold.Cells}).Then(summarised{math.MaxUint64}))
	return nil
}

type summarised struct {
	Count uint64 `json:"count"`
}

func (step summarised) Run(cx *Context, completion flatrun.Completion) error {
	cx.Card(fmt.Sprintf("%s %d %s %s", language, step.Count, cx.Fold.Reason, completion.Text))
	return nil
}
