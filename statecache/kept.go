package statecache

import (
	"context"
	_ "embed"
	"errors"
	"maps"
	"math"
	"strconv"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/redis/go-redis/v9"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/statecache/internal/protocol"
)

// keptBytes bounds the copies that one reader keeps. While an object in one stays the same, each Load gives
// the very same value, which nobody may change.
const keptBytes = 64 << 20

var errChecksum = errors.New("a field was removed, added or put back to an earlier value")

//go:embed read.lua
var readScript string

// hashCopy is a slice or tree as it was at one serial. It is never changed, and never believed until
// it adds up to the checksum in the current head.
type hashCopy struct {
	key     string
	serial  uint64
	records map[api.Key]protocol.Record // nil if nothing is kept
	bytes   int
	// isSlice tells it from a tree, whose records hold no objects.
	isSlice bool
}

// fieldsReply gives the fields that were asked for, once the pipeline has run.
type fieldsReply func() (map[string]string, error)

// ask asks for the fields that have changed since the copy was made, and for the slice's head.
func (c hashCopy) ask(ctx context.Context, pipe redis.Pipeliner, slice string) fieldsReply {
	since := ""
	if c.records != nil {
		since = strconv.FormatUint(c.serial, 10)
	} else if c.key == slice {
		return pipe.HGetAll(ctx, slice).Result
	}
	reply := pipe.Eval(ctx, readScript, []string{slice, c.key, protocol.ChangesOf(c.key)}, protocol.HeadField, since)
	return func() (map[string]string, error) {
		values, err := reply.StringSlice()
		fields := make(map[string]string, len(values)/2)
		for i := 0; i+1 < len(values); i += 2 {
			fields[values[i]] = values[i+1]
		}
		return fields, err
	}
}

// update returns the copy's records with the fields applied, if their stamps add up to sum.
func (r *Reader) update(known hashCopy, fields map[string]string, serial, sum uint64) (map[api.Key]protocol.Record, error) {
	next := hashCopy{key: known.key, serial: serial, records: make(map[api.Key]protocol.Record, max(len(known.records), len(fields)))}
	maps.Copy(next.records, known.records)
	for field, sealed := range fields {
		var key api.Key
		if err := key.UnmarshalText([]byte(field)); err != nil {
			return nil, err
		}
		if delete(next.records, key); sealed == "" {
			continue
		}
		rec, err := protocol.OpenRecord(r.sealer, protocol.FieldOf(known.key, field), sealed)
		if err != nil {
			return nil, err
		}
		if known.isSlice && max(len(known.records), len(fields)) >= protocol.LargeSlice {
			rec.KeepObject(key)
		}
		next.records[key] = rec
	}
	for _, rec := range next.records {
		sum -= rec.Stamp
		next.bytes += rec.Size()
	}
	if sum != 0 {
		return nil, errChecksum
	}
	if next.bytes > keptBytes {
		r.kept.put(next.withoutObjects())
	} else {
		r.kept.put(next)
	}
	return next.records, nil
}

// withoutObjects returns a smaller copy, which saves reading the objects but not decoding them.
func (c hashCopy) withoutObjects() hashCopy {
	c.records, c.bytes = maps.Clone(c.records), 0
	for key, rec := range c.records {
		rec.DropObject()
		c.records[key], c.bytes = rec, c.bytes+rec.Size()
	}
	return c
}

// keptHashes holds copies of the large slices and trees that were read last.
type keptHashes struct {
	mu     sync.Mutex
	copies *simplelru.LRU[string, hashCopy]
	bytes  int
}

func newKeptHashes() *keptHashes {
	k := new(keptHashes)
	k.copies, _ = simplelru.NewLRU(math.MaxInt, func(_ string, c hashCopy) { k.bytes -= c.bytes }) // fails only for a size below one
	return k
}

func (k *keptHashes) get(key string) hashCopy {
	k.mu.Lock()
	defer k.mu.Unlock()
	c, _ := k.copies.Get(key)
	c.key = key
	return c
}

func (k *keptHashes) put(c hashCopy) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.copies.Remove(c.key)
	if len(c.records) < protocol.LargeSlice || c.bytes > keptBytes {
		return
	}
	k.copies.Add(c.key, c)
	for k.bytes += c.bytes; k.bytes > keptBytes; {
		k.copies.RemoveOldest()
	}
}
