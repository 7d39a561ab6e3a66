// Package guardrail makes reducers that check what models and people are given.
//
// A [Guardrail] is one that is made from a few plain functions. [ViewOf] and [HostSignalOf] are for writing
// one by hand.
package guardrail

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"flatrun"
)

// Guardrail has a reducer's functions, of which each is optional and may return the error of [Refuse]. One
// that checks text gives the text to let through. One that checks a call may change it.
type Guardrail struct {
	// OnUserMessage checks each user cell. A refusal drops the whole proposal, and its reason is the reply.
	OnUserMessage func(*flatrun.Context, flatrun.Content) (string, error)
	// OnModelCall checks each model call. A refusal drops the call's batch, and its reason is the reply.
	OnModelCall func(*flatrun.Context, *flatrun.Prompt) error
	// OnToolCall checks each piece of work that answers a tool call, and may change its arguments. A
	// refusal's reason is the call's failed result. It also checks a child program's work for a tool, whose
	// ID is empty.
	OnToolCall func(*flatrun.Context, *flatrun.ToolCall) error
	// OnToolResult checks each tool's result. A refusal's reason is the call's failed result.
	OnToolResult func(*flatrun.Context, NamedResult) (string, error)
	// OnText checks the model's text wherever a person could get it, and so also the start of an answer. A
	// refusal's reason stands in place of the text.
	OnText func(*flatrun.Context, string) (string, error)
}

type refusal struct{ reason string }

func (it *refusal) Error() string { return it.reason }

// Refuse gives the error that turns down what a guardrail's function was given. It formats as fmt.Sprintf
// does, and that reason is shown in place of what was refused.
func Refuse(format string, arguments ...any) error {
	return &refusal{fmt.Sprintf(format, arguments...)}
}

// reasonOf gives the reason of a refusal, and any other error back.
func reasonOf(err error) (string, error) {
	if refused, isRefusal := errors.AsType[*refusal](err); isRefusal {
		return refused.reason, nil
	}
	return "", err
}

// Reduce accepts each proposal that no function changes, and rewrites the others. Give it to
// [flatrun.Reducer].
func (guard Guardrail) Reduce(cx *flatrun.Context, event flatrun.Event, proposals []flatrun.Proposal) error {
	if (guard.OnToolResult != nil || guard.OnText != nil) && cx.IsUnscreened() {
		return errors.New("this guardrail checks results or text, so it needs `screen = true` in [reducer]")
	}
	signal, err := HostSignalOf(event)
	if err != nil {
		return err
	}
	check := newChecker(guard, cx)
	var refused *string
	for index, proposal := range proposals {
		if err := checkEnding(check, proposal.Outcome); err != nil {
			return err
		}
		proposed := proposal.Outcome.Done
		rewrite := newRewrite(check, proposal.Program, toolNames(signal, proposed))
		effects, err := rewrite.effects(proposed)
		if rewrite.refusal != nil {
			refused = rewrite.refusal
		}
		switch {
		case err != nil:
			reason, err := reasonOf(err)
			if err != nil {
				return err
			}
			// The turn goes on after a steer, and its later reply replaces this one.
			if event.Message != nil && !event.Message.OpensTurn {
				cx.OnBehalfOf(proposal.Program, appending(flatrun.NoticeCell(reason)))
			}
			refused = &reason
		case slices.EqualFunc(effects, proposed, isSameEffect):
			cx.Accept(index)
		default:
			cx.OnBehalfOf(proposal.Program, effects...)
		}
	}
	if refused != nil {
		cx.Reply(*refused)
	}
	return nil
}

func isSameEffect(a, b flatrun.Effect) bool { return reflect.DeepEqual(a, b) }

// checkEnding ends the turn if text in an Abort or a question must change, since a reducer cannot abort or
// ask in a mapper's name.
func checkEnding(check *checker, outcome flatrun.Outcome) error {
	if reason := outcome.Abort; reason != nil {
		checked, err := check.text(*reason)
		if err == nil && checked != *reason {
			return flatrun.Abort("%s", checked)
		}
		return err
	}
	if control := outcome.Control; control != nil && control.Condition == flatrun.NeedElicit {
		checked, err := check.value(control.Meta)
		if err == nil && !bytes.Equal(checked, control.Meta) {
			return flatrun.Abort("the guardrail stopped a question: %s", checked)
		}
		return err
	}
	return nil
}
