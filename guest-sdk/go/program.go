package flatrun

import "fmt"

// seat is a place in which the host runs a program.
type seat int

const (
	mapperSeat seat = iota
	reducerSeat
	strategySeat
)

var seatNames = [...]string{"mapper", "reducer", "compact strategy"}

// call is what the host asks of a run. Its seat says which of the other fields are set.
type call struct {
	seat      seat
	event     Event
	proposals []Proposal
}

// programs has what main has declared, by seat.
var programs [len(seatNames)]struct {
	routes *routes
	run    func(*Context, call) error
}

// Mapper makes the program a mapper, which takes messages and spawns work. Call it in main. The event is
// handled once main has returned.
func Mapper(handlers ...Handler) {
	declare(mapperSeat, handlers, func(cx *Context, call call) error { return cx.routes.run(cx, call.event) })
}

// Reducer makes the program a reducer. Call it in main. reduce runs after the mappers on every event, and
// its outcome is the only one applied. The reducer's own joins and settlements go to its steps instead.
func Reducer(reduce func(*Context, Event, []Proposal) error, steps ...Handler) {
	declare(reducerSeat, steps, func(cx *Context, call call) error {
		if len(call.proposals) == 0 && (call.event.Joined != nil || call.event.Settled != nil) {
			return cx.routes.run(cx, call.event)
		}
		return reduce(cx, call.event, call.proposals)
	})
}

// Strategy makes the program a compact strategy. Call it in main. compact answers a fold with [Context.Card],
// or spawns model work whose step does so.
func Strategy(compact func(*Context, *Fold) error, steps ...Handler) {
	declare(strategySeat, steps, func(cx *Context, call call) error {
		if call.event.Joined != nil {
			return cx.routes.run(cx, call.event)
		}
		return compact(cx, cx.Fold)
	})
}

func declare(seat seat, handlers []Handler, run func(*Context, call) error) {
	if programs[seat].run != nil {
		panic("the program is declared as a " + seatNames[seat] + " twice")
	}
	routes := newRoutes(handlers)
	if seat != mapperSeat && (routes.message != nil || routes.byTopic != nil || routes.bySignal != nil) {
		panic("a " + seatNames[seat] + " lists only OnStep and OnEvent")
	}
	programs[seat].routes, programs[seat].run = routes, run
}

func serve(cx *Context, call call) error {
	if program := programs[call.seat]; program.run != nil {
		cx.routes = program.routes
		return program.run(cx, call)
	}
	wanted := seatNames[call.seat]
	for seat, program := range programs {
		if program.run != nil {
			return fmt.Errorf("this program is a %s, but the config runs it as a %s", seatNames[seat], wanted)
		}
	}
	return fmt.Errorf("the config runs this program as a %s, but its main calls none of "+
		"flatrun.Mapper, flatrun.Reducer and flatrun.Strategy", wanted)
}
