package flatrun

import (
	"encoding/json"
	"errors"
	"strconv"
	"time"
)

// Echo gives back its input.
func Echo[T any](value T) Work[T] {
	return NewWork[T]("echo", value)
}

// Fired is the time at which a timer fired, in UTC.
type Fired struct{ time.Time }

// After is a timer that fires after this long. It is rounded up to whole milliseconds.
func After(wait time.Duration) Work[Fired] {
	return timer("ms", milliseconds(wait))
}

// At is a timer that fires at this time, or at once if that is past.
func At(when time.Time) Work[Fired] {
	return timer("at", uint64(max(when.Add(time.Millisecond-1).UnixMilli(), 0)))
}

// Cron is a timer that fires once, at the next time that an expression such as "0 0 1 * *" names in UTC.
func Cron(expression string) Work[Fired] {
	return NewWork[Fired]("timer", map[string]string{"cron": expression})
}

// CronIn is like [Cron], for another time zone, such as "Europe/Berlin".
func CronIn(zone, expression string) Work[Fired] {
	return NewWork[Fired]("timer", map[string]string{"cron": expression, "zone": zone})
}

func timer(key string, ms uint64) Work[Fired] {
	input := `{"` + key + `":` + strconv.FormatUint(ms, 10) + `}`
	return Work[Fired]{RawWork{Executor: "timer", Input: JSON(input)}}
}

// MarshalJSON gives Unix milliseconds, as the timer does. It refuses a time that those cannot hold.
func (fired Fired) MarshalJSON() ([]byte, error) {
	zone := fired.Location()
	if fired.Nanosecond()%int(time.Millisecond) != 0 || zone != time.UTC && zone != time.Local {
		return nil, errors.New("it holds only whole milliseconds in UTC, so use a time.Time")
	}
	return strconv.AppendInt(nil, fired.UnixMilli(), 10), nil
}

// UnmarshalJSON implements json.Unmarshaler.
func (fired *Fired) UnmarshalJSON(text []byte) error {
	ms, err := json.Number(text).Int64()
	fired.Time = time.UnixMilli(ms).UTC()
	return err
}

// Received is the message that [Inbox] took, whose body is a B.
type Received[B any] struct {
	ID          string       `json:"id"`
	Sender      string       `json:"sender"`
	Topic       string       `json:"topic"`
	Body        B            `json:"body"`
	Attachments []Attachment `json:"attachments,omitempty"`
}

// Inbox waits for the oldest message on a topic, whose body is a B.
func Inbox[B any](topic string) Work[Received[B]] {
	return NewWork[Received[B]]("inbox", map[string]string{"topic": topic})
}

// Child sends a message on the topic "chat" to a new child session. Its result is the child's reply, or null
// if it gives none.
func Child[R any](body any) Work[R] {
	return NewWork[R]("session", map[string]any{"body": body})
}

// ChildOn is like [Child], for another topic.
func ChildOn[R any](topic string, body any) Work[R] {
	return NewWork[R]("session", map[string]any{"body": body, "topic": topic})
}

// ChildProgram is what a child session runs in place of the config's mappers.
type ChildProgram struct {
	// Source is TypeScript, in one file.
	Source string `json:"source"`
	// Allow has its grants.
	Allow []string `json:"allow,omitempty"`
}

// ChildWith is like [Child], for a child that runs a program of its own. The parent needs "program" in its
// own `allow`.
func ChildWith[R any](program ChildProgram, body any) Work[R] {
	return NewWork[R]("session", map[string]any{"body": body, "program": program})
}

// Question is what [Ask] puts to a person.
type Question struct {
	Text string `json:"question"`
	// Schema is a JSON Schema that describes the answer wanted.
	Schema any `json:"schema,omitzero"`
}

// Answer is what the person said to [Ask].
type Answer struct {
	// Restart is "confirm", "reject" or "answer".
	Restart string `json:"restart"`
	Payload JSON   `json:"payload"`
}

// Ask puts a question to a person, while other work goes on.
func Ask(question Question) Work[Answer] {
	return NewWork[Answer]("ask", question)
}

// Command is what [Shell] runs.
type Command struct {
	// Line is given to the shell.
	Line string `json:"command"`
	// Dir is the folder to run it in, if not the session's.
	Dir string `json:"cwd,omitzero"`
}

// ShellOutput is how a command ended.
type ShellOutput struct {
	// Exit is the exit code, or 128 + n after signal n.
	Exit   int    `json:"exit"`
	Stdout string `json:"stdout"`
	Stderr string `json:"stderr"`
}

// Shell runs a command. It gives a result whatever the exit code.
func Shell(command Command) Work[ShellOutput] {
	return NewWork[ShellOutput]("shell", command)
}
