package flatrun

import (
	"strings"
	"unicode/utf8"
)

// Fold is a request for a card to stand in for older cells.
type Fold struct {
	Reason CompactReason
	// Cells is what the card replaces. An earlier card is among them.
	Cells []Cell
	// Full is the whole context, as the model sees it now.
	Full []Cell
	// Focus is what whoever asked for the fold wants kept, if they said.
	Focus string
	// Tokens is the size of Cells by [Cell.Tokens]. The card must be smaller.
	Tokens int
	// TargetTokens is the size that the card should stay under, to leave the model room.
	TargetTokens int
}

// CompactReason is why the host folds.
type CompactReason string

const (
	// ReasonOverflow is a context that is near or past the model's window.
	ReasonOverflow CompactReason = "overflow"
	// ReasonNeed is a program's request.
	ReasonNeed CompactReason = "need"
	// ReasonUser is a person's request.
	ReasonUser CompactReason = "user"
)

// Fit makes text a card that is within TargetTokens and smaller than the fold, by [CutMiddle].
func (fold *Fold) Fit(text string) string {
	tokens := min(fold.TargetTokens, fold.Tokens-1) - tokensPerCell
	return CutMiddle(strings.TrimSpace(text), tokens*bytesPerToken)
}

// CutMiddle gives text in at most that many bytes, with a mark in place of its middle if it is longer. The
// result is never empty, and so may have 3 bytes.
func CutMiddle(text string, most int) string {
	const mark, shortMark = "\n[…]\n", "…"
	if text == "" {
		return shortMark
	}
	if len(text) <= most {
		return text
	}
	// With so little room, the start says more than two scraps would.
	if most < 8*len(mark) {
		return text[:runeStart(text, max(most-len(shortMark), 0), -1)] + shortMark
	}
	side := (most - len(mark)) / 2
	return text[:runeStart(text, side, -1)] + mark + text[runeStart(text, len(text)-side, 1):]
}

// runeStart moves an index in one direction, until it parts no character.
func runeStart(text string, at, direction int) int {
	for at > 0 && at < len(text) && !utf8.RuneStart(text[at]) {
		at += direction
	}
	return at
}
