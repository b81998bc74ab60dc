package queue

import (
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"
)

// The keys that Go reads. lua/base.lua names them all.
const (
	keyPrefix      = "oars:1:queue:"
	leasesKey      = keyPrefix + "leases"
	quarantinedKey = keyPrefix + "quarantined"
	timersKey      = keyPrefix + "timers"
	workersKey     = keyPrefix + "workers"
	presentKey     = keyPrefix + "present"
	wakeChannel    = keyPrefix + "wake"
)

func recordKey(app string) string  { return keyPrefix + "app:" + app }
func runnableKey(lane Lane) string { return keyPrefix + "runnable:" + string(lane) }

//go:embed lua/*.lua
var luaFiles embed.FS

type scripts struct {
	trigger, forget, claim, finish, beat, sweep *redis.Script
}

func loadScripts() scripts {
	load := func(name string) *redis.Script {
		var source strings.Builder
		for _, part := range []string{"base", "generation", "asynq", "record", name} {
			text, err := luaFiles.ReadFile("lua/" + part + ".lua")
			if err != nil {
				panic(err) // The files are embedded.
			}
			source.Write(text)
		}
		return redis.NewScript(source.String())
	}
	return scripts{
		trigger: load("trigger"), forget: load("forget"), claim: load("claim"),
		finish: load("finish"), beat: load("beat"), sweep: load("sweep"),
	}
}

// header is the part that all replies share.
type header struct {
	Generation string         `json:"generation"`
	Sequence   int64          `json:"sequence,string"`
	Hold       int64          `json:"hold"`  // milliseconds left
	Began      string         `json:"began"` // why this very call began a generation
	Expired    int            `json:"expired"`
	Repaired   map[string]int `json:"repaired"`
}

func (h *header) head() *header { return h }

// reply is a struct that embeds header.
type reply interface{ head() *header }

// call runs a script on a request, which travels as JSON, and decodes the answer into out, if any.
// go-redis may send it twice, so every script is idempotent.
func (q *Queue) call(ctx context.Context, client *redis.Client, script *redis.Script, request any, out reply) error {
	body, err := json.Marshal(request)
	if err != nil {
		return fmt.Errorf("encoding the request: %w", err)
	}
	q.mu.Lock()
	sequence := q.sequence
	q.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, q.periods.timeout)
	defer cancel()
	text, err := script.Run(ctx, client, nil, milliseconds(q.periods.lease), sequence, body).Text()
	if err != nil {
		return err
	}
	if out == nil {
		out = &header{}
	}
	if err := json.Unmarshal([]byte(text), out); err != nil {
		return fmt.Errorf("decoding the reply: %w", err)
	}
	q.observe(*out.head(), sequence)
	return nil
}
