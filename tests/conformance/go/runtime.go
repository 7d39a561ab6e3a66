// A mapper that tries what is Go's own: its collector, its goroutines and its JSON.
package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"flatrun"
)

type (
	Context = flatrun.Context
	Message = flatrun.Message[any]
)

func main() {
	flatrun.Mapper(
		flatrun.OnTopic("fill", fill),
		flatrun.OnTopic("collect", collect),
		flatrun.OnTopic("digest", digest),
		flatrun.OnTopic("goroutines", goroutines),
		flatrun.OnTopic("zone", zone),
		flatrun.OnTopic("misuse", misuse),
		flatrun.OnTopic("kept", kept),
		flatrun.OnTopic("fit", fit),
		flatrun.OnTopic("garbage", garbage),
		flatrun.OnTopic("race", race),
		flatrun.OnStep[Won](),
		flatrun.OnEvent(other),
	)
	flatrun.Reducer(hold, flatrun.OnStep[Held]())
}

func value(number int) string {
	return strings.Repeat(fmt.Sprint(number%10), number*4)
}

func fill(cx *Context, message flatrun.Message[int]) error {
	for number := range message.Body {
		cx.Set(fmt.Sprintf("k/%03d", number), value(number))
	}
	return nil
}

// collect reads what fill wrote from several goroutines, while the collector runs as often as it can.
func collect(cx *Context, _ Message) error {
	debug.SetGCPercent(5)
	var group sync.WaitGroup
	var right [3]int
	for reader := range right {
		group.Go(func() {
			number := 0
			for entry := range flatrun.Scan[string](cx, "k/") {
				got, _ := flatrun.Get[string](cx, entry.Key)
				if entry.Value == value(number) && got == entry.Value {
					right[reader]++
				}
				number++
				if number%10 == 0 {
					runtime.GC()
				}
			}
		})
	}
	group.Wait()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	cx.Reply(map[string]any{"right": right, "collections": stats.NumGC})
	return nil
}

// garbage makes more than the memory limit, while a timer is set.
func garbage(cx *Context, _ Message) error {
	defer time.AfterFunc(time.Hour, func() {}).Stop()
	var newest [16][]byte
	for number := range 5000 {
		newest[number%len(newest)] = make([]byte, 64<<10)
	}
	cx.Reply(len(newest[0]))
	return nil
}

func digest(cx *Context, message Message) error {
	whole, err := cx.Bytes(message.Attachments[0])
	cx.Reply(fmt.Sprintf("%x", sha256.Sum256(whole)))
	return err
}

func goroutines(cx *Context, _ Message) error {
	deadline, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	go time.Sleep(time.Hour)
	numbers := make(chan int)
	for number := range 100 {
		go func() { numbers <- number }()
	}
	sum := 0
	for range 100 {
		select {
		case number := <-numbers:
			sum += number
		case <-deadline.Done():
			return deadline.Err()
		}
	}
	runtime.GC()
	cx.Reply(sum)
	return nil
}

func zone(cx *Context, message flatrun.Message[time.Time]) error {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		return err
	}
	there := message.Body.In(berlin)
	cx.Reply([]time.Time{there, there.AddDate(0, 0, 1), message.Body.Local()})
	return nil
}

type Unlisted struct{}

func (Unlisted) Run(*Context, int) error { return nil }

type Misspelt struct{ Unlisted }

func (Misspelt) Failed(*Context, error) error { return nil }

type private struct {
	Shown   int
	hidden  int
	skipped int `json:"-"`
}

func misuse(cx *Context, message flatrun.Message[string]) error {
	switch message.Body {
	case "nil":
		var missing *private
		cx.Reply(missing.Shown)
	case "goroutine":
		go func() { panic("in a goroutine") }()
		select {}
	case "blocked":
		<-make(chan int)
	case "timer":
		<-time.After(time.Second)
	case "unexported":
		cx.Set("k", map[string]any{"deep": []*private{{hidden: 1}}})
	case "error":
		cx.Reply(errors.New("has no JSON"))
	case "channel":
		cx.Reply(make(chan int))
	case "key":
		cx.Set("\xff", 1)
	case "limit":
		cx.Spawn(flatrun.All(flatrun.Echo(1)).Limit(-1))
	case "cell":
		cx.Append(flatrun.Cell{})
	case "unlisted":
		cx.Spawn(flatrun.Echo(1).Then(Unlisted{}))
	case "results":
		flatrun.Echo(flatrun.Results[any]{}).Then(nil)
	case "misspelt":
		flatrun.Strategy(nil, flatrun.OnStep[Misspelt]())
	case "twice":
		flatrun.Strategy(nil, flatrun.OnStep[Unlisted](), flatrun.OnStep[*Unlisted]())
	case "returned":
		return errors.New("a plain error")
	case "wrapped":
		return fmt.Errorf("step two: %w", flatrun.Abort("gave up"))
	}
	return nil
}

func kept(cx *Context, message Message) error {
	cx.Reply([]any{message.Body, private{Shown: 1, skipped: 2}, "<&>", "a\xffb"})
	return nil
}

func fit(cx *Context, message flatrun.Message[string]) error {
	cx.Reply([]string{
		flatrun.CutMiddle(message.Body, 1000), flatrun.CutMiddle(message.Body, 8), flatrun.CutMiddle("", 8),
		(&flatrun.Fold{Tokens: 100, TargetTokens: 19}).Fit(message.Body),
	})
	return nil
}

// race has work for each executor that the body names.
func race(cx *Context, message flatrun.Message[[]string]) error {
	work := func(executor string) flatrun.Work[int] { return flatrun.NewWork[int](executor, 7) }
	cx.Spawn(flatrun.Race(flatrun.Map(message.Body, work)...).Then(Won{}))
	return nil
}

type Won struct{}

func (Won) Run(cx *Context, winner flatrun.Item[int]) error {
	cx.Reply(winner)
	return nil
}

// hold applies the proposals once a person has answered.
func hold(cx *Context, _ flatrun.Event, proposals []flatrun.Proposal) error {
	return cx.Raise(flatrun.NeedElicit, nil, Held{proposals})
}

type Held struct{ Proposals []flatrun.Proposal }

func (step Held) Run(cx *Context, _ flatrun.Settlement) error {
	for _, proposal := range step.Proposals {
		cx.OnBehalfOf(proposal.Program, proposal.Outcome.Done...)
	}
	return nil
}

func other(cx *Context, event flatrun.Event) error {
	if event.Message == nil {
		cx.Reply(event)
		return nil
	}
	after := &flatrun.Continuation{Label: "raw", Captured: event.Message.Body}
	cx.Spawn(flatrun.RawBatch{Work: []flatrun.RawWork{{Executor: "echo"}}, After: after})
	return nil
}
