package statuspage

import (
	"fmt"
	"net/url"
	"strconv"

	"github.com/spindle-yarn/spindle/fleet"
)

const (
	defaultLimit = 50
	maxLimit     = 1000
	maxOffset    = 1 << 30
)

// parseSelection reads which tasks a visitor wants. It ignores other parameters, such as the proxy's own.
func parseSelection(query url.Values) (s fleet.Selection, err error) {
	number := func(name string, fallback, most int) int {
		if query.Get(name) == "" {
			return fallback
		}
		n, failure := strconv.Atoi(query.Get(name))
		if failure != nil || n < 0 || n > most {
			err = fmt.Errorf("%s must be a number from 0 to %d", name, most)
		}
		return n
	}
	s = fleet.Selection{Role: query.Get("role"), Offset: number("offset", 0, maxOffset), Limit: number("limit", defaultLimit, maxLimit)}
	if name := query.Get("state"); name != "" {
		for state := fleet.Waiting; state <= fleet.Stopped; state++ {
			if state.String() == name {
				s.States = []fleet.State{state}
			}
		}
		if s.States == nil {
			err = fmt.Errorf("no task's state is called %.40q", name)
		}
	}
	return s, err
}
