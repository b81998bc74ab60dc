package health

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/parse"

	"github.com/oars-cd/oars/internal/api"
)

const (
	// abandonAfter frees the caller from a script that is stuck in one library call, such as a
	// pattern that backtracks, where the meter cannot stop it.
	abandonAfter = 5 * timeLimit
	maxMessage   = 4096
)

// script is a compiled health check. Each run has a Lua state of its own.
type script struct {
	name     string
	openLibs bool
	code     *lua.FunctionProto
	broken   error
	// timed says that the result can change while the object does not.
	timed bool
	// stuck counts abandoned runs that have not ended. No more are started meanwhile.
	stuck atomic.Int32
}

var usesClock = regexp.MustCompile(`\bos\b`)

func compile(name, source string, openLibs bool) *script {
	s := &script{name: name, openLibs: openLibs, timed: usesClock.MatchString(source)}
	chunk, err := parse.Parse(strings.NewReader(source), scriptFile)
	if err == nil {
		meterConcatenation(chunk)
		s.code, err = lua.Compile(chunk, scriptFile)
	}
	if err != nil {
		s.broken = fmt.Errorf("%s does not compile: %s", name, strings.TrimSpace(err.Error()))
	}
	return s
}

// resultReader makes a health of what a script returned.
type resultReader func(lua.LValue) (*api.Health, error)

func (s *script) run(obj map[string]any, read resultReader) (*api.Health, error) {
	if s.broken != nil {
		return nil, s.broken
	}
	if s.stuck.Load() > 0 {
		return nil, fmt.Errorf("%s failed: %w", s.name, errTime)
	}
	var health *api.Health
	done := make(chan error, 1)
	box := newSandbox(s.openLibs, obj)
	go func() {
		var err error
		health, err = box.evaluate(s.code, read)
		done <- err
	}()
	select {
	case err := <-done:
		if err != nil {
			return nil, fmt.Errorf("%s failed: %w", s.name, err)
		}
		return health, nil
	case <-time.After(abandonAfter):
		s.stuck.Add(1)
		go func() {
			<-done
			s.stuck.Add(-1)
		}()
		return nil, fmt.Errorf("%s failed: %w", s.name, errTime)
	}
}

// healthOf reads what a script returned. Nil and an empty table give an empty status.
func healthOf(value lua.LValue) (*api.Health, error) {
	if value == lua.LNil {
		return &api.Health{}, nil
	}
	table, ok := value.(*lua.LTable)
	if !ok {
		return nil, errors.New("it must return a table, not a " + value.Type().String())
	}
	if first, _ := table.Next(lua.LNil); first == lua.LNil {
		return &api.Health{}, nil
	}
	status := api.HealthCode(lua.LVAsString(table.RawGetString("status")))
	if rank(status) < 0 {
		return &api.Health{Status: api.HealthUnknown, Message: "Lua returned an invalid health status"}, nil
	}
	return &api.Health{Status: status, Message: shorten(lua.LVAsString(table.RawGetString("message")))}, nil
}

// deletionHealthOf is healthOf for an object that is being deleted. It is nil without a deletionMessage and a status.
func deletionHealthOf(value lua.LValue) (health *api.Health, _ error) {
	if table, ok := value.(*lua.LTable); ok {
		status, message := api.HealthCode(lua.LVAsString(table.RawGetString("status"))), lua.LVAsString(table.RawGetString("deletionMessage"))
		if rank(status) >= 0 && message != "" {
			health = &api.Health{Status: status, Message: shorten(message)}
		}
	}
	return health, nil
}

func shorten(message string) string {
	if len(message) <= maxMessage {
		return message
	}
	return strings.ToValidUTF8(message[:maxMessage], "") + "..."
}
