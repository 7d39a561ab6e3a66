// A reducer. It sees what the mappers propose, and its outcome is the only one applied.
package main

import "flatrun"

type Settings struct {
	MaxWork int `json:"max_work"`
}

func main() {
	flatrun.Reducer(reduce)
}

func reduce(cx *flatrun.Context, _ flatrun.Event, proposals []flatrun.Proposal) error {
	settings, err := flatrun.Settings[Settings](cx)
	if err != nil {
		return err
	}
	work, err := flatrun.Get[int](cx, "work")
	if err != nil {
		return err
	}
	for _, proposal := range proposals {
		for _, effect := range proposal.Outcome.Done {
			if effect.Spawn != nil {
				work += len(effect.Spawn.Work)
			}
		}
	}
	if work > settings.MaxWork {
		return flatrun.Abort("the session would pass its max_work of %d", settings.MaxWork)
	}
	cx.Set("work", work)
	for index := range proposals {
		cx.Accept(index)
	}
	return nil
}
