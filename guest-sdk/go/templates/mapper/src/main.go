// A mapper. It runs once for each event, and keeps its state in the session's KV.
package main

import "flatrun"

type Add struct {
	Add int `json:"add"`
}

func main() {
	flatrun.Mapper(flatrun.OnMessage(add))
}

func add(cx *flatrun.Context, message flatrun.Message[Add]) error {
	total, err := flatrun.Get[int](cx, "total")
	if err != nil {
		return err
	}
	total += message.Body.Add
	cx.Set("total", total)
	cx.Reply(total)
	return nil
}
