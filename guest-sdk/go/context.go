package flatrun

import (
	"bytes"
	"fmt"
	"iter"
	"math"
	"time"
)

const (
	cellsPerRead = 32
	bytesPerRead = 4 << 20
)

// Context is one run's view of its session. It collects the run's effects, which are applied only if the
// run returns nil. Use it from one goroutine at a time.
type Context struct {
	// Session is the session's id.
	Session string
	// Now is when the event was admitted, in UTC. time.Now gives the same instant for the whole run.
	Now time.Time
	// Seed differs from run to run. It is not fit for tokens: use crypto/rand for those.
	Seed uint64
	// Views has the host's totals for the session.
	Views Views
	// Fold is what a compact strategy is asked to fold. It is nil in other programs.
	Fold *Fold

	settings, extra JSON
	routes          *routes
	effects         []Effect
	// writes has the keys that this run has set, and with a nil value those that it has deleted.
	writes map[string]JSON
	// isOnBehalf says that the last effect was another program's.
	isOnBehalf bool
}

// Views has the running totals that the host keeps for a session.
type Views struct {
	// Turn is the number of this turn.
	Turn uint64 `json:"turn"`
	// LastTerminal is how the turn before ended: "done", "aborted" or "stopped".
	LastTerminal *string `json:"last_terminal"`
	// OpenWork counts this program's unsealed work.
	OpenWork int `json:"open_work"`
	// Cells counts the stored cells, folded ones included.
	Cells int `json:"cells"`
	// ContextTokens is the estimated size of what a model would be sent now.
	ContextTokens int `json:"context_tokens"`
	// ContextWindow is the window of the model that the context last went to.
	ContextWindow *int `json:"context_window"`
	// InputTokens and OutputTokens are what this session, its folds and its child sessions have spent.
	InputTokens  int `json:"input_tokens"`
	OutputTokens int `json:"output_tokens"`
}

// Cost is what a session's model calls have cost, with its folds and child sessions.
type Cost struct {
	USD float64 `json:"usd"`
	// UnpricedTokens counts the tokens of calls that had no price, which USD leaves out.
	UnpricedTokens int `json:"unpriced_tokens"`
}

// Settings reads the program's `settings` table from the config.
func Settings[T any](cx *Context) (T, error) {
	return decode[T](cx.settings, "the program's settings")
}

// Name is this program's name in the config.
func (cx *Context) Name() string {
	extra, _ := Decode[struct{ Program string }](cx.extra)
	return extra.Program
}

// Cost is nil until some model call has had a price.
func (cx *Context) Cost() *Cost {
	extra, _ := Decode[struct{ Cost *Cost }](cx.extra)
	return extra.Cost
}

// IsUnscreened says whether this is a reducer that is given no tool results or drafts, since its table lacks
// `screen = true`.
func (cx *Context) IsUnscreened() bool {
	extra, _ := Decode[struct{ Unscreened bool }](cx.extra)
	return extra.Unscreened
}

// Cells gives the cells from start up to end, as they were stored when the run began. Folded cells are
// among them, and cx.Views.Cells is the end of all.
func (cx *Context) Cells(start, end int) iter.Seq[Cell] {
	return func(yield func(Cell) bool) {
		for next := max(start, 0); next < end; {
			page := readCells(uint64(next), uint32(min(end-next, cellsPerRead)))
			if len(page) == 0 {
				return
			}
			for _, cell := range page {
				if !yield(cell) {
					return
				}
			}
			next += len(page)
		}
	}
}

// Bytes reads all of one of the session's attachments.
func (cx *Context) Bytes(attachment Attachment) ([]byte, error) {
	return cx.Blob(attachment.Digest, 0, math.MaxInt)
}

// Blob reads up to length bytes of the session's attachment with that digest.
func (cx *Context) Blob(digest string, offset, length int) ([]byte, error) {
	if offset < 0 || length < 0 {
		return nil, fmt.Errorf("an attachment has no %d bytes at offset %d", length, offset)
	}
	var parts [][]byte
	for {
		wanted := min(length, bytesPerRead)
		part, isFound := readBlob(digest, uint64(offset), uint32(wanted))
		if !isFound {
			return nil, fmt.Errorf("this session has no attachment with the digest `%s`", digest)
		}
		parts, offset, length = append(parts, part), offset+len(part), length-len(part)
		if length == 0 || len(part) < wanted {
			return bytes.Join(parts, nil), nil
		}
	}
}
