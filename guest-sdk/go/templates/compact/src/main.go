// A compact strategy. Its card keeps what the person said, and stands in for the folded cells.
package main

import (
	"slices"
	"strings"

	"flatrun"
)

func main() {
	flatrun.Strategy(compact)
}

func compact(cx *flatrun.Context, fold *flatrun.Fold) error {
	room := fold.TargetTokens
	var kept []string
	for _, cell := range slices.Backward(fold.Cells) {
		if cell.User == nil && cell.Card == nil {
			continue
		}
		if cell.Tokens() > room && len(kept) > 0 {
			break
		}
		room -= cell.Tokens()
		kept = append(kept, cell.String())
	}
	slices.Reverse(kept)
	cx.Card(strings.Join(kept, "\n"))
	return nil
}
