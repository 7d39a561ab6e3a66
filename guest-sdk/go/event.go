package flatrun

import (
	"encoding/json"
	"errors"

	"flatrun/internal/values"
)

// Event is why a program runs, with no types given to its values. Exactly one field is set.
type Event struct {
	Message *Message[JSON] `json:"message,omitempty"`
	Joined  *Joined        `json:"joined,omitempty"`
	Settled *Settlement    `json:"settled,omitempty"`
	Signal  *Signal[JSON]  `json:"signal,omitempty"`
}

// Message is a message to the session, whose body is a B.
type Message[B any] struct {
	// ID is unique in the session.
	ID     string `json:"id"`
	Sender string `json:"sender"`
	// Topic is "chat", unless the sender named another.
	Topic       string       `json:"topic"`
	Body        B            `json:"body"`
	Attachments []Attachment `json:"attachments"`
	Delivery    Delivery     `json:"delivery"`
	// OpensTurn is false when it joins a turn that is already running.
	OpensTurn bool `json:"opens_turn"`
}

// Delivery is what becomes of a message that arrives during a turn.
type Delivery string

const (
	// Steer joins the turn at the next boundary.
	Steer Delivery = "steer"
	// InterruptImmediate is like Steer, and cancels the model call and any tool that has not started.
	InterruptImmediate Delivery = "interrupt_immediate"
	// Queue opens a turn of its own.
	Queue Delivery = "queue"
)

// Signal is what [Context.Emit] sent, whose payload is a P.
type Signal[P any] struct {
	// Source is the program that emitted it.
	Source  string `json:"source"`
	Name    string `json:"name"`
	Payload P      `json:"payload"`
}

// Settlement is the answer to a condition that [Context.Raise] raised.
type Settlement struct {
	Condition Condition     `json:"condition"`
	Meta      JSON          `json:"meta"`
	After     *Continuation `json:"after"`
	// Restart is the choice that was made, such as "confirm".
	Restart string `json:"restart"`
	// Payload is what came with the restart.
	Payload JSON `json:"payload"`
}

// Continuation is a [Step] as the host stores it. Its own JSON is {LABEL: CAPTURED}.
type Continuation struct {
	Label string
	// Captured has the step's fields, or null if it has none.
	Captured JSON
}

// MarshalJSON implements json.Marshaler.
func (after Continuation) MarshalJSON() ([]byte, error) {
	return values.Encode(map[string]JSON{after.Label: after.Captured})
}

// UnmarshalJSON implements json.Unmarshaler.
func (after *Continuation) UnmarshalJSON(text []byte) error {
	var members map[string]JSON
	if err := json.Unmarshal(text, &members); err != nil || len(members) != 1 {
		return errors.New("a continuation must be an object with one member")
	}
	for label, captured := range members {
		*after = Continuation{label, captured}
	}
	return nil
}
