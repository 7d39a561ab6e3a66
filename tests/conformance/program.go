// The conformance program in Go.
package main

import (
	"bytes"
	secret "crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"strings"
	"time"

	"flatrun"
)

const language, text = "go", "żółć 世界 🦀"

type (
	Context = flatrun.Context
	Message = flatrun.Message[flatrun.JSON]
	object  = map[string]any
)

var conditions = []flatrun.Condition{
	flatrun.NeedCompact, flatrun.NeedCredential, flatrun.NeedAttach, flatrun.NeedElicit,
	flatrun.NeedInterruptSettle,
}

func main() {
	flatrun.Mapper(
		flatrun.OnMessage(act),
		flatrun.OnTopic("next", next),
		flatrun.OnTopic("raise", raise),
		flatrun.OnSignal("ping", ping),
		flatrun.OnStep[Bare](),
		flatrun.OnStep[Resume](),
		flatrun.OnStep[Settled](),
		flatrun.OnStep[Value](),
		flatrun.OnStep[Fetched](),
	)
	flatrun.Reducer(reduce)
	flatrun.Strategy(compact, flatrun.OnStep[Written]())
}

type Bare struct{}

func (Bare) Run(cx *Context, joined flatrun.Joined) error {
	return report(cx, nil, joined)
}

type Resume struct {
	Note  string `json:"note"`
	Count uint64 `json:"count"`
}

var resume = Resume{text, math.MaxUint64}

func (step Resume) Run(cx *Context, joined flatrun.Joined) error {
	return report(cx, step, joined)
}

// Settled and Written are what the other languages call Resume too.
type (
	Settled Resume
	Written Resume
)

func (Settled) Label() string { return "Resume" }

func (Written) Label() string { return "Resume" }

func (step Settled) Run(cx *Context, settlement flatrun.Settlement) error {
	settlement.After.Captured = flatrun.Encode(step)
	cx.Reply(settlement)
	return nil
}

type Value struct{}

func (Value) Run(cx *Context, result uint8) error {
	cx.Reply(result)
	return nil
}

type Fetched struct {
	URL string `json:"url"`
}

func (step Fetched) Run(cx *Context, response flatrun.Response) error {
	whole, err := response.Bytes(cx)
	if stored := response.Attachment; stored != nil {
		cx.Set("stored", []any{stored.MediaType, stored.Bytes})
	} else {
		cx.Set("stored", nil)
	}
	cx.Spawn(flatrun.All(
		flatrun.HTTP(flatrun.Request{Method: "PUT", URL: step.URL, BodyOf: &response}),
		flatrun.HTTP(flatrun.Request{Method: "PUT", URL: step.URL, Body: whole}),
	).Limit(1).Seals().Then(Bare{}))
	return err
}

func report(cx *Context, step any, joined flatrun.Joined) error {
	settings, err := flatrun.Settings[struct{ Broken bool }](cx)
	if settings.Broken {
		panic(text)
	}
	after, seals := object{joined.After.Label: step}, joined.Seals
	cx.Reply(object{"language": language, "after": after, "seals": seals, "remaining": joined.Remaining})
	return err
}

func ping(cx *Context, signal flatrun.Signal[flatrun.JSON]) error {
	cx.Reply(signal)
	return nil
}

func next(cx *Context, message flatrun.Message[struct{ N flatrun.JSON }]) error {
	if negative, err := flatrun.Decode[int64](message.Body.N); err == nil && negative < 0 {
		cx.Reply(negative + 1)
		return nil
	}
	number, err := flatrun.Decode[uint64](message.Body.N)
	cx.Reply(number + 1)
	return err
}

type Raise struct {
	Condition int
	Meta      any
}

func raise(cx *Context, message flatrun.Message[Raise]) error {
	return cx.Raise(conditions[message.Body.Condition], message.Body.Meta, Settled(resume))
}

func act(cx *Context, message Message) error {
	body := message.Body
	word, _ := flatrun.Decode[string](body)
	switch message.Topic {
	case "echo":
		cx.Reply(message)
	case "env":
		settings, err := flatrun.Settings[any](cx)
		cx.Reply(object{
			"session": cx.Session, "name": cx.Name(), "now_ms": cx.Now.UnixMilli(), "seed": cx.Seed,
			"settings": settings, "views": cx.Views,
		})
		return err
	case "effects":
		effects(cx, message)
	case "joins":
		cx.Spawn(flatrun.First(1, flatrun.After(time.Hour).Untyped(), flatrun.Echo(body)).Then(resume))
		unknown := flatrun.NewWork[flatrun.JSON]("unknown", nil)
		cx.Spawn(flatrun.Each(flatrun.Echo(body), unknown).Seals().Then(Bare{}))
	case "shell":
		cx.Spawn(flatrun.All(flatrun.Shell(flatrun.Command{Line: word})).Seals().Then(Bare{}))
	case "wait":
		cx.Spawn(flatrun.All(flatrun.Inbox[any]("go")).Seals().Then(resume))
	case "fill":
		for number := range 300 {
			cx.Set(fmt.Sprintf("k/%03d", number), number)
		}
	case "read":
		return read(cx, message)
	case "overlay":
		return overlay(cx)
	case "abort":
		cx.Set("dropped", true)
		return flatrun.Abort(text)
	case "abort-with":
		return flatrun.Abort("%s", word)
	case "value":
		cx.Spawn(flatrun.NewWork[uint8](word, text).Then(Value{}))
	case "times":
		times(cx)
	case "not-finite":
		cx.Spawn(flatrun.Echo(0).Retry(flatrun.Retry{Factor: math.NaN()}))
	case "queues":
		queues(cx)
	case "priority":
		priority, err := flatrun.Decode[int](message.Body)
		if err != nil {
			return err
		}
		cx.Spawn(flatrun.Echo(0).Queue(flatrun.InQueue{Name: "api", Priority: priority}))
	case "relay":
		get := flatrun.HTTP(flatrun.Request{URL: word}).Retry(flatrun.Retry{Statuses: []int{418}})
		cx.Spawn(get.Then(Fetched{word}))
	case "tokens":
		cx.Reply(object{"seed": cx.Seed, "bytes": []string{token(19), token(16)}})
	case "throw":
		panic(text)
	case "print":
		fmt.Println("out", text)
		fmt.Fprintln(os.Stderr, "err", text)
		print("last")
	case "chance":
		cx.Reply(object{"now": time.Now().UnixMilli(), "random": []any{cx.Seed, rand.Uint64(), mapOrder()}})
	case "sleep":
		time.Sleep(time.Second)
	}
	return nil
}

func token(length int) string {
	drawn := make([]byte, length)
	secret.Read(drawn)
	return hex.EncodeToString(drawn)
}

func mapOrder() (order []int) {
	numbers := map[int]bool{}
	for number := range 64 {
		numbers[number] = true
	}
	for number := range numbers {
		order = append(order, number)
	}
	return order
}

func queues(cx *Context) {
	last := flatrun.Echo(0).Retry(flatrun.Retry{Attempts: 3}).
		Queue(flatrun.InQueue{Name: "api", Key: text, Priority: -100})
	first := flatrun.Echo(0).Queue(flatrun.InQueue{Name: "api", Key: "0", Priority: 100})
	cx.Spawn(flatrun.All(
		// A second queue replaces the first, with its key and priority.
		first.Queue(flatrun.InQueue{Name: "api"}).Untyped(),
		last.Untyped(),
		first.Untyped(),
		flatrun.Cron("* * * * * *").Untyped(),
		flatrun.CronIn("Europe/Berlin", "*/2 * * * * *").Untyped(),
	).Seals().Then(Bare{}))
}

func times(cx *Context) {
	policy := flatrun.Retry{
		Attempts: 3, Initial: time.Second / 4, Max: 24 * time.Hour, Factor: 1.5, Statuses: []int{418, 503},
		Exits: []int{75},
	}
	cx.Spawn(flatrun.All(
		flatrun.After(3*time.Second/2).Untyped(),
		flatrun.After(200*time.Microsecond).Untyped(),
		flatrun.After(time.Until(time.Unix(0, 0))).Untyped(),
		flatrun.At(time.Now().Add(time.Hour)).Untyped(),
		flatrun.At(time.Time{}).Untyped(),
		flatrun.Echo(0).Timeout(2_500_500*time.Microsecond).Retries(2).Untyped(),
		flatrun.Echo(0).Retry(policy).Untyped(),
		flatrun.Echo(0).Retry(flatrun.Retry{}).Untyped(),
	).Limit(2).Seals().Then(Bare{}))
	cx.Cancel(Bare{})
}

func effects(cx *Context, message Message) {
	body := message.Body
	cx.Set(text, body)
	cx.Delete("gone")
	cx.Post("other", "echo", body)
	cx.Emit("ping", body)
	cx.Append(flatrun.UserCell(text, message.Attachments...))
	said := flatrun.AssistantCell("calling", flatrun.ToolCall{ID: "c1", Name: "look", Arguments: body})
	said.Assistant.Opaque = flatrun.Encode(object{"signed": true})
	cx.Append(said)
	cx.Append(flatrun.ToolErrorCell("c1", text))
	cx.Append(flatrun.NoticeCell(text))
	cx.NeedContext(flatrun.ContextNeed{KeepTurns: new(2), Focus: new(text)})
	echo := flatrun.Echo(body).Retries(2)
	// That is more than a time.Duration holds.
	echo.Raw.TimeoutMS = new(uint64(1<<53 + 1))
	request := flatrun.Request{
		Method: "PUT", URL: "http://flatrun.invalid/", Headers: map[string]string{"a": "b"}, Body: []int{1},
	}
	prompt := flatrun.Prompt{
		System: "s", Tools: []flatrun.Tool{{Name: "t", Description: "d", Parameters: object{}}},
		Cells: []flatrun.Cell{flatrun.UserCell(text)}, Model: "m", Options: object{"o": 1},
		OutputSchema: object{"type": "null"}, Allow: []string{},
	}
	cx.Spawn(flatrun.Each(
		echo,
		flatrun.At(time.UnixMilli(5)).Untyped(),
		flatrun.Inbox[any]("never").Untyped(),
		flatrun.ChildOn[flatrun.JSON]("t", 1),
		flatrun.ChildWith[flatrun.JSON](flatrun.ChildProgram{Source: "export {};", Allow: []string{"http"}}, 2),
		flatrun.Ask(flatrun.Question{Text: "Why?", Schema: true}).Untyped(),
		flatrun.Shell(flatrun.Command{Line: "true", Dir: "sub"}).Untyped(),
		flatrun.HTTP(request).Untyped(),
		flatrun.Model(prompt).Untyped(),
	).Limit(2).Background().Seals().Then(Bare{}))
	cx.Cancel(Bare{})
	cx.Reply(body)
}

func read(cx *Context, message Message) error {
	sum := 0
	for entry, err := range flatrun.ScanAfter[int](cx, "k/", "k/009") {
		if err != nil {
			return err
		}
		sum += entry.Value
	}
	var texts []string
	for cell := range cx.Cells(1, cx.Views.Cells) {
		texts = append(texts, cell.Text())
	}
	got, gotErr := flatrun.Get[int](cx, "k/007")
	missing, missingErr := flatrun.Get[*int](cx, "missing")
	part, partErr := cx.Blob(message.Attachments[0].Digest, 1, 3)
	_, noBlob := cx.Blob(strings.Repeat("0", 64), 0, 1)
	// A []byte would be base64 in JSON.
	blob := bytes.Runes(part)
	cx.Reply(object{
		"got": got, "missing": missing, "sum": sum, "texts": texts, "blob": blob, "no_blob": noBlob != nil,
	})
	return errors.Join(gotErr, missingErr, partErr)
}

func overlay(cx *Context) error {
	for _, key := range []string{"k/🦀", "k/\uff01", "k/298", "k/2985", "k/100", "l"} {
		cx.Set(key, key)
	}
	cx.Delete("k/299")
	var found [][]any
	for entry, err := range flatrun.ScanAfter[any](cx, "k/", "k/296") {
		if err != nil {
			return err
		}
		found = append(found, []any{entry.Key, entry.Value})
	}
	written, writtenErr := flatrun.Get[any](cx, "k/298")
	deleted, deletedErr := flatrun.Get[any](cx, "k/299")
	cx.Reply([]any{found, written, deleted})
	return errors.Join(writtenErr, deletedErr)
}

func reduce(cx *Context, _ flatrun.Event, proposals []flatrun.Proposal) error {
	settings, err := flatrun.Settings[struct{ Rewrite bool }](cx)
	if settings.Rewrite {
		cx.Set("kept", proposals)
		kept, err := flatrun.Get[[]flatrun.Proposal](cx, "kept")
		if err != nil {
			return err
		}
		for _, proposal := range kept {
			cx.OnBehalfOf(proposal.Program, proposal.Outcome.Done...)
		}
	} else {
		for index := range proposals {
			cx.Accept(index)
		}
	}
	saw := [][]string{}
	for _, proposal := range proposals {
		kind := "abort"
		if proposal.Outcome.Done != nil {
			kind = "done"
		} else if proposal.Outcome.Control != nil {
			kind = "control"
		}
		saw = append(saw, []string{proposal.Program, kind})
	}
	cx.Set("saw", saw)
	return err
}

func compact(cx *Context, fold *flatrun.Fold) error {
	if fold.Focus == "model" {
		cx.Spawn(flatrun.Model(flatrun.Prompt{Cells: fold.Cells}).Then(Written(resume)))
		return nil
	}
	off := -fold.Tokens
	for _, cell := range fold.Cells {
		off += cell.Tokens()
	}
	sizes := fmt.Sprintf("%d/%d %d %d", len(fold.Cells), len(fold.Full), off, fold.TargetTokens)
	cx.Card(fmt.Sprint(language, " ", fold.Reason, " ", sizes, " ", fold.Focus))
	return nil
}

func (step Written) Run(cx *Context, completion flatrun.Completion) error {
	cx.Card(fmt.Sprintf("%s %d %s", language, step.Count, completion.Text))
	return nil
}
