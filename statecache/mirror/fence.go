package mirror

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/store/seal"
	"github.com/oars-cd/oars/internal/wake"
	"github.com/oars-cd/oars/statecache/internal/protocol"
	"github.com/oars-cd/oars/statecache/tree"
)

//go:embed write.lua
var writeSource string

const (
	writeTimeout = 10 * time.Second
	writeTries   = 3
	// A script is cut at scriptBytes, between slices, so that Redis is never held for long. A command
	// is cut at commandFields, since Lua unpacks only so many words.
	scriptBytes   = 1 << 20
	commandFields = 1000
	// keptChanges is how many of a hash's fields can change before a reader must read them all again.
	keptChanges = commandFields
)

var (
	errFenced  = errors.New("the fence in Redis is no longer this mirror's")
	errStandby = errors.New("another mirror holds the cluster")
)

// fence is a mirror's right to write, for one epoch.
type fence struct {
	redis  *redis.Client
	script *redis.Script
	sealer *seal.Sealer
	keys   protocol.Keys

	epoch, keyID string
	holder, held string
	count        uint64

	words []any
	size  int
}

// takesOverFrom reports whether one mirror takes over from another. Within a term the later one does, as
// when the scheduler replaces a mirror whose settings have changed.
func takesOverFrom(mine, other *protocol.Heartbeat) bool {
	return mine.Term > other.Term || mine.Term == other.Term && !mine.Started.Before(other.Started)
}

// claim takes the fence and begins an epoch. Only a fresh, sealed heartbeat can keep a mirror out,
// so no forged value does for longer than staleAfter.
func (m *Mirror) claim(ctx context.Context) (*fence, error) {
	f := &fence{
		redis: m.options.Redis, script: redis.NewScript(writeSource), sealer: m.options.Sealer, keys: m.keys,
		epoch: rand.Text(), keyID: m.options.Sealer.KeyID(),
	}
	f.holder = fmt.Sprintf("%d %s %s", m.options.Term, m.options.Owner, f.epoch)
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	values, err := f.redis.MGet(ctx, f.keys.Fence(), f.keys.Heartbeat()).Result()
	if err != nil {
		return nil, err
	}
	f.held, _ = protocol.FirstString(values)
	mine := m.heartbeat(f, nil)
	if sealed, ok := protocol.FirstString(values[1:]); ok {
		switch other, err := protocol.OpenJSON[protocol.Heartbeat](f.sealer, f.keys.Heartbeat(), sealed); {
		case err != nil:
			m.reject("heartbeat", err)
		case protocol.Fresh(other.At, mine.At) && !takesOverFrom(mine, other):
			return nil, fmt.Errorf("%w: %s, in term %d", errStandby, other.Owner, other.Term)
		case protocol.Fresh(other.At, mine.At):
			f.held = "*" // the other keeps moving the fence on
		}
	}
	f.command("DEL", f.keys.Hosts())
	f.putHeartbeat(mine)
	return f, f.flush(ctx)
}

func (f *fence) command(words ...any) {
	f.words = append(append(f.words, len(words)), words...)
}

func (f *fence) expire(key string) { f.command("EXPIRE", key, int(protocol.KeyTTL.Seconds())) }

func (f *fence) putHeartbeat(beat *protocol.Heartbeat) {
	f.command("SET", f.keys.Heartbeat(), protocol.SealJSON(f.sealer, f.keys.Heartbeat(), beat), "EX", 60)
}

func (f *fence) removeSlice(app string) {
	objects, nodes := f.keys.Slice(app), f.keys.Tree(app)
	f.command("DEL", objects, nodes, protocol.ChangesOf(objects), protocol.ChangesOf(nodes))
}

func (f *fence) putUpdate(u update) {
	objects, nodes := f.keys.Slice(u.app), f.keys.Tree(u.app)
	if u.wipe {
		f.removeSlice(u.app)
	}
	u.head.Epoch = f.epoch
	for key, rec := range u.objects.records {
		rec.Compress(key)
	}
	f.putRecords(objects, u.objects.records, protocol.HeadField, protocol.SealJSON(f.sealer, protocol.FieldOf(objects, protocol.HeadField), u.head))
	f.expire(objects)
	if len(u.nodes.records) > 0 {
		f.putRecords(nodes, u.nodes.records)
		f.expire(nodes)
	}
	if !u.wipe {
		f.putChanges(objects, u.objects, u.head.Serial)
		f.putChanges(nodes, u.nodes, u.head.Serial)
	}
	for _, nonce := range u.replies {
		f.putReply(nonce, nil)
	}
}

// putChanges notes which fields of a large hash have changed. A reader that misses one reads all again.
func (f *fence) putChanges(hash string, u hashUpdate, serial uint64) {
	if !u.large || len(u.records) == 0 || len(u.records) > keptChanges {
		return
	}
	changes := protocol.ChangesOf(hash)
	words := []any{"ZADD", changes}
	for key := range u.records {
		words = append(words, serial, key.String())
	}
	f.command(words...)
	f.command("ZREMRANGEBYRANK", changes, 0, -keptChanges-1)
	f.expire(changes)
}

func (f *fence) putReply(nonce string, value []byte) {
	f.command("RPUSH", f.keys.Reply(nonce), value)
	f.command("EXPIRE", f.keys.Reply(nonce), 10)
}

// putRecords writes records to a hash, along with the given fields and values.
func (f *fence) putRecords(hash string, records map[api.Key]*protocol.Record, pairs ...any) {
	var removed []any
	for key, rec := range records {
		field := key.String()
		if rec == nil {
			removed = append(removed, field)
			continue
		}
		sealed := rec.Seal(f.sealer, protocol.FieldOf(hash, field))
		pairs = append(pairs, field, sealed)
		f.size += len(sealed)
	}
	for some := range slices.Chunk(pairs, 2*commandFields) {
		f.command(append([]any{"HSET", hash}, some...)...)
	}
	for some := range slices.Chunk(removed, commandFields) {
		f.command(append([]any{"HDEL", hash}, some...)...)
	}
}

func (f *fence) full() bool { return f.size+100*len(f.words) >= scriptBytes }

// flush runs the queued commands as one. After an error the epoch is over.
func (f *fence) flush(ctx context.Context) error {
	if len(f.words) == 0 {
		return nil
	}
	f.count++
	next := fmt.Sprintf("%s %d", f.holder, f.count)
	args := append([]any{f.held, next, int(protocol.KeyTTL.Seconds())}, f.words...)
	f.words, f.size = nil, 0
	for try := 1; ; try++ {
		attempt, cancel := context.WithTimeout(ctx, writeTimeout)
		ran, err := f.script.Run(attempt, f.redis, []string{f.keys.Fence()}, args...).Bool()
		cancel()
		switch {
		case err == nil && ran:
			f.held = next
			return nil
		case err == nil:
			return errFenced
		case try == writeTries || ctx.Err() != nil:
			return err
		}
		wake.Sleep(ctx, firstRetry, nil)
	}
}

func (f *fence) putHosts(hosts map[string]*tree.Host) {
	hash := f.keys.Hosts()
	for name, host := range hosts {
		if host == nil {
			f.command("HDEL", hash, name)
		} else {
			f.command("HSET", hash, name, protocol.SealJSON(f.sealer, protocol.FieldOf(hash, name), host))
		}
	}
	if len(hosts) > 0 {
		f.expire(hash)
	}
}
