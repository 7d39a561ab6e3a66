package flatrun

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// Handler is one entry in the list that says which code takes which event. The On functions make them.
type Handler func(*routes)

type eventFunc = func(*Context, Event) error

// routes is what a program's handlers have listed.
type routes struct {
	byTopic, bySignal []named
	message, other    eventFunc
	steps             []*step
}

type named struct {
	name   string
	handle eventFunc
}

// OnMessage takes the messages that no [OnTopic] takes. A body that is no B is a fault.
func OnMessage[B any](handle func(*Context, Message[B]) error) Handler {
	return func(routes *routes) { setOnce(&routes.message, "OnMessage", withBody(handle)) }
}

// OnTopic takes the messages on one topic. A body that is no B is a fault.
func OnTopic[B any](topic string, handle func(*Context, Message[B]) error) Handler {
	return func(routes *routes) { addOnce(&routes.byTopic, "topic", named{topic, withBody(handle)}) }
}

// OnSignal takes the signals with one name. A payload that is no P is a fault.
func OnSignal[P any](name string, handle func(*Context, Signal[P]) error) Handler {
	withPayload := func(cx *Context, event Event) error {
		payload, err := decode[P](event.Signal.Payload, "the signal `%s`", name)
		if err != nil {
			return err
		}
		return handle(cx, Signal[P]{event.Signal.Source, name, payload})
	}
	return func(routes *routes) { addOnce(&routes.bySignal, "signal", named{name, withPayload}) }
}

// OnEvent takes every event that no other handler takes. Without it such an event is a fault, unless it is
// the program's own signal or a settlement that names no step.
func OnEvent(handle func(*Context, Event) error) Handler {
	return func(routes *routes) { setOnce(&routes.other, "OnEvent", handle) }
}

func withBody[B any](handle func(*Context, Message[B]) error) eventFunc {
	return func(cx *Context, event Event) error {
		it := event.Message
		body, err := decode[B](it.Body, "the message on topic `%s`", it.Topic)
		if err != nil {
			return err
		}
		typed := Message[B]{it.ID, it.Sender, it.Topic, body, it.Attachments, it.Delivery, it.OpensTurn}
		return handle(cx, typed)
	}
}

func newRoutes(handlers []Handler) *routes {
	routes := &routes{}
	for _, add := range handlers {
		add(routes)
	}
	return routes
}

func setOnce(place *eventFunc, name string, handle eventFunc) {
	if *place != nil {
		panic(name + " is listed twice")
	}
	*place = handle
}

func addOnce(list *[]named, what string, added named) {
	if find(*list, added.name) != nil {
		panic(fmt.Sprintf("the %s `%s` has two handlers", what, added.name))
	}
	*list = append(*list, added)
}

func find(list []named, name string) eventFunc {
	if at := slices.IndexFunc(list, func(it named) bool { return it.name == name }); at >= 0 {
		return list[at].handle
	}
	return nil
}

// addStep lets a step for a join and a step for a settlement share a label, as other languages can.
func (routes *routes) addStep(added *step) {
	if other := routes.step(added.label, added.join != nil); other != nil {
		panic(fmt.Sprintf("%v and %v have the same label, `%s`", other.kind, added.kind, added.label))
	}
	routes.steps = append(routes.steps, added)
}

func (routes *routes) step(label string, forJoin bool) *step {
	for _, listed := range routes.steps {
		if listed.label == label && (listed.join != nil) == forJoin {
			return listed
		}
	}
	return nil
}

// labelOf refuses a step that is not listed, before any work is started that could not go on.
func (routes *routes) labelOf(step any) string {
	if step == nil {
		panic("the step is nil")
	}
	kind := withoutPointer(reflect.TypeOf(step))
	for _, listed := range routes.steps {
		if listed.kind == kind {
			return listed.label
		}
	}
	panic(fmt.Sprintf("%v is not a known step: list flatrun.OnStep[%s]() in main", kind, kind.Name()))
}

func (routes *routes) run(cx *Context, event Event) error {
	var after *Continuation
	switch {
	case event.Message != nil:
		if handle := find(routes.byTopic, event.Message.Topic); handle != nil {
			return handle(cx, event)
		}
		if routes.message != nil {
			return routes.message(cx, event)
		}
	case event.Signal != nil:
		if handle := find(routes.bySignal, event.Signal.Name); handle != nil {
			return handle(cx, event)
		}
	case event.Joined != nil:
		after = &event.Joined.After
		if listed := routes.step(after.Label, true); listed != nil {
			return listed.join(cx, *event.Joined)
		}
	case event.Settled.After != nil:
		after = event.Settled.After
		if listed := routes.step(after.Label, false); listed != nil {
			return listed.settle(cx, *event.Settled)
		}
	}
	if routes.other != nil {
		return routes.other(cx, event)
	}
	return routes.refuse(cx, event, after)
}

// refuse gives the fault for an event that nothing takes, unless the program cannot have wanted it.
func (routes *routes) refuse(cx *Context, event Event, after *Continuation) error {
	switch {
	case event.Message != nil:
		return unknown("no handler takes the topic", event.Message.Topic, routes.byTopic)
	case event.Signal != nil && event.Signal.Source != cx.Name():
		return unknown("no handler takes the signal", event.Signal.Name, routes.bySignal)
	case after != nil:
		var labels []named
		for _, listed := range routes.steps {
			if (listed.join != nil) == (event.Joined != nil) {
				labels = append(labels, named{name: listed.label})
			}
		}
		return unknown("no step has the label", after.Label, labels)
	}
	return nil
}

func unknown(what, name string, known []named) error {
	names := make([]string, len(known))
	for at, it := range known {
		names[at] = "`" + it.name + "`"
	}
	return fmt.Errorf("%s `%s`; the program has %s", what, name, cmp.Or(strings.Join(names, ", "), "none"))
}
