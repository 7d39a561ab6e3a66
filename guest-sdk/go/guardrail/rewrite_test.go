package guardrail

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"flatrun"
)

var hiding = Guardrail{OnText: func(_ *flatrun.Context, text string) (string, error) {
	return strings.NewReplacer("secret", "x", "private", "x", "4242", "n", "erase", "").Replace(text), nil
}}

func rewritten(guard Guardrail, effects ...flatrun.Effect) ([]flatrun.Effect, error) {
	return newRewrite(newChecker(guard, &flatrun.Context{}), "p", nil).effects(effects)
}

func expect(t *testing.T, guard Guardrail, proposed flatrun.Effect, wanted ...flatrun.Effect) {
	t.Helper()
	before := string(flatrun.Encode(proposed))
	effects, err := rewritten(guard, proposed)
	if err != nil || !reflect.DeepEqual(effects, wanted) {
		t.Errorf("got %s with %v, and wanted %s", flatrun.Encode(effects), err, flatrun.Encode(wanted))
	}
	if after := string(flatrun.Encode(proposed)); after != before {
		t.Errorf("the proposal changed from %s to %s", before, after)
	}
}

func spawning(work ...flatrun.RawWork) flatrun.Effect {
	join := flatrun.Join{First: new(uint32(len(work)))}
	return flatrun.Effect{Spawn: &flatrun.RawBatch{Work: work, Join: join}}
}

func work(executor, input string) flatrun.RawWork {
	return flatrun.RawWork{Executor: executor, Input: flatrun.JSON(input)}
}

func answering(id, executor string) flatrun.RawWork {
	return flatrun.NewWork[flatrun.JSON](executor, 1).Answers(id).Raw
}

func reasoned(text string) flatrun.Effect {
	return appending(flatrun.Cell{Assistant: &flatrun.Utterance{Text: text, Opaque: flatrun.JSON(`"why"`)}})
}

func TestEachStringKeyAndNumberOfAReplyIsChecked(t *testing.T) {
	const reply = `{"z":"a \"secret\" \\","secret":{"x":-4242e1},"private" :["\u0073ecret",1.50,false]}`
	const checked = `{"z":"a \"x\" \\","x":{"x":"-ne1"},"x (2)" :["x",1.50,false]}`
	expect(t, hiding, flatrun.Effect{Reply: flatrun.JSON(reply)},
		flatrun.Effect{Reply: flatrun.JSON(checked)})
}

func TestAChangedCellKeepsItsReasoningAndAnEmptyOneIsDropped(t *testing.T) {
	expect(t, hiding, reasoned("fine"), reasoned("fine"))
	expect(t, hiding, reasoned("a secret"), reasoned("a x"))
	expect(t, hiding, reasoned("erase"))
}

func TestAQuestionIsChecked(t *testing.T) {
	expect(t, hiding, spawning(work("ask", `{"question":"secret"}`)),
		spawning(work("ask", `{"question":"x"}`)))
	expect(t, hiding, spawning(work("ask", `[]`)), spawning(work("ask", `[]`)))
}

func TestARefusedCallKeepsItsPlaceInTheBatch(t *testing.T) {
	guard := Guardrail{OnToolCall: func(_ *flatrun.Context, call *flatrun.ToolCall) error {
		if call.Name == "a" {
			return Refuse("no")
		}
		return nil
	}}
	expect(t, guard, spawning(answering("c1", "a"), answering("c2", "b")),
		appending(flatrun.ToolErrorCell("c1", "no")),
		spawning(work(refusedExecutor, `{"executor":"a","reason":"no"}`), answering("c2", "b")))
}

func TestAChangedModelCallKeepsItsOtherMembersAsTheyWere(t *testing.T) {
	guard := Guardrail{OnModelCall: func(_ *flatrun.Context, call *flatrun.Prompt) error {
		call.System, call.Model = "", "small"
		return nil
	}}
	expect(t, guard, spawning(work("model", `{"later":1,"system":"s","output_schema":{"z":1,"a":2}}`)),
		spawning(work("model", `{"later":1,"model":"small","output_schema":{"z":1,"a":2}}`)))
}

func TestAnErrorIsNoRefusalAndACallCannotBeRenamed(t *testing.T) {
	for words, check := range map[string]func(*flatrun.Context, *flatrun.ToolCall) error{
		"a bug":      func(*flatrun.Context, *flatrun.ToolCall) error { return errors.New("a bug") },
		"id or name": func(_ *flatrun.Context, call *flatrun.ToolCall) error { call.Name = "b"; return nil },
	} {
		_, err := rewritten(Guardrail{OnToolCall: check}, spawning(answering("c", "a")))
		if err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got the error %v, and wanted one with %q", err, words)
		}
	}
}
