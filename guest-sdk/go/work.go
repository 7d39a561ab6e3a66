package flatrun

import (
	"fmt"
	"math"
	"reflect"
	"time"
)

// Work is a durable request to one executor, whose result is an R. It does nothing until it is spawned.
type Work[R any] struct{ Raw RawWork }

// RawWork is [Work] as the host takes it, with no type for its result.
type RawWork struct {
	Executor  string  `json:"executor"`
	Input     JSON    `json:"input"`
	CallID    *string `json:"call_id"`
	TimeoutMS *uint64 `json:"timeout_ms"`
	Retries   uint32  `json:"retries"`
	// Extra is an object of further options, or null. A host refuses a key that it does not know.
	Extra JSON `json:"extra"`
}

// Retry is a policy for [Work.Retry]. A field that is zero has the host's default.
type Retry struct {
	// Attempts is the most attempts to make, the first included.
	Attempts int
	// Initial is the first wait, and Max the longest.
	Initial, Max time.Duration
	// Factor is how many times as long each wait is as the one before.
	Factor float64
	// Statuses has the `http` statuses that are tried again, and Exits the `shell` exit codes. Only nil has
	// the default.
	Statuses, Exits []int
}

// InQueue is a place in one of the config's queues, for [Work.Queue].
type InQueue struct {
	// Name is that of a `[queue.NAME]`.
	Name string
	// Key says whose work it is, such as by a customer's id. The queue's `per_key` bounds count by it.
	Key string
	// Priority is from -100 to 100. Work with a higher one starts first.
	Priority int
}

const topPriority = 100

// NewWork makes work for any executor, such as a plugin's tool or an MCP server's.
func NewWork[R any](executor string, input any) Work[R] {
	return Work[R]{RawWork{Executor: executor, Input: Encode(input)}}
}

// Then names the step that takes the result. Without one no join follows.
func (work Work[R]) Then(step Step[R]) Batch[R] {
	// The step could not tell that from the join of a batch.
	if _, readsJoin := any((*R)(nil)).(joinReader); readsJoin {
		panic(fmt.Sprintf("the result of one piece of work cannot be a %v", reflect.TypeFor[R]()))
	}
	return newBatch[R](Join{}, []Work[R]{work}).Then(step)
}

// Timeout fails the work with the kind "timeout" after this long.
func (work Work[R]) Timeout(timeout time.Duration) Work[R] {
	work.Raw.TimeoutMS = new(milliseconds(timeout))
	return work
}

// Retries lets the host try again this many times, after a failure or a crash.
func (work Work[R]) Retries(retries int) Work[R] {
	work.Raw.Retries = count("retries", retries)
	return work
}

// Retry has the host try again by a policy. The waits are durable, have jitter and honour Retry-After.
func (work Work[R]) Retry(policy Retry) Work[R] {
	if math.IsNaN(policy.Factor) || math.IsInf(policy.Factor, 0) {
		panic(fmt.Sprintf("`Factor` must be a finite number, not %v", policy.Factor))
	}
	extra := work.Raw.options()
	extra["retry"] = Encode(struct {
		Attempts  uint32  `json:"attempts,omitzero"`
		InitialMS uint64  `json:"initial_ms,omitzero"`
		MaxMS     uint64  `json:"max_ms,omitzero"`
		Factor    float64 `json:"factor,omitzero"`
		Statuses  []int   `json:"statuses,omitzero"`
		Exits     []int   `json:"exits,omitzero"`
	}{
		count("Attempts", policy.Attempts), milliseconds(policy.Initial), milliseconds(policy.Max),
		policy.Factor, policy.Statuses, policy.Exits,
	})
	work.Raw.Extra = Encode(extra)
	return work
}

// Queue has the work wait for its turn in a queue.
func (work Work[R]) Queue(queue InQueue) Work[R] {
	if queue.Name == "" {
		panic("a queue needs a `Name`")
	}
	if queue.Priority < -topPriority || queue.Priority > topPriority {
		const wrong = "`Priority` must be a whole number from %d to %d, not %d"
		panic(fmt.Sprintf(wrong, -topPriority, topPriority, queue.Priority))
	}
	extra := work.Raw.options()
	extra["queue"] = Encode(queue.Name)
	delete(extra, "key")
	delete(extra, "priority")
	if queue.Key != "" {
		extra["key"] = Encode(queue.Key)
	}
	if queue.Priority != 0 {
		extra["priority"] = Encode(queue.Priority)
	}
	work.Raw.Extra = Encode(extra)
	return work
}

// Answers has the host append the seal as the result of this tool call.
func (work Work[R]) Answers(callID string) Work[R] {
	work.Raw.CallID = &callID
	return work
}

// Untyped leaves the result as JSON, so that work with different results can share a batch.
func (work Work[R]) Untyped() Work[JSON] {
	return Work[JSON](work)
}

func (work Work[R]) batch(*routes) RawBatch {
	return RawBatch{Work: []RawWork{work.Raw}}
}

// options gives a copy of Extra's members.
func (work RawWork) options() map[string]JSON {
	if isNull(work.Extra) {
		return map[string]JSON{}
	}
	extra, err := decode[map[string]JSON](work.Extra, "the work's Extra")
	if err != nil {
		panic(err)
	}
	return extra
}

// milliseconds rounds up, and takes what is negative as already past.
func milliseconds(duration time.Duration) uint64 {
	return (uint64(max(duration, 0)) + uint64(time.Millisecond) - 1) / uint64(time.Millisecond)
}
