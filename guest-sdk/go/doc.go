// Package flatrun is the SDK for flatrun programs in Go.
//
// A program is run once for each event, on a fresh instance. It reads its session, asks for effects and
// returns. It never waits: it spawns [Work], and names the [Step] that takes the result in a later run.
//
// The program's main function says what it is, by calling [Mapper], [Reducer] or [Strategy].
//
// What a handler or a step returns decides how the run ends:
//
//   - nil: its effects are applied, in one commit.
//   - [Abort], or a [WorkError]: it gives up, and its foreground work is cancelled.
//   - [Context.Raise]: the host handles the condition.
//   - Any other error, or a panic: a fault, which is a bug. Nothing is cancelled.
package flatrun
