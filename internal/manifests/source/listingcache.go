package source

import (
	"context"
	_ "embed"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"
	"golang.org/x/time/rate"

	"github.com/oars-cd/oars/internal/store/cache"
	"github.com/oars-cd/oars/internal/store/seal"
)

const (
	// lockTTL is how long other processes wait for one that is listing. It is not renewed: they
	// cannot tell a slow server from a process that has died or whose network is broken.
	lockTTL    = 2 * time.Second
	redisLimit = time.Second
	// largeListing is the size from which a listing is kept in the budgeted cache, where it gives way to the queue.
	largeListing = 16 << 10
)

var (
	//go:embed claim.lua
	claimLua string
	//go:embed publish.lua
	publishLua string
)

// clock follows Redis' clock, which all processes agree on. It never runs ahead of it, so a listing
// is never taken for later than it was. Without Redis it is the process' own.
type clock struct{ offset atomic.Int64 }

func (c *clock) now() time.Time { return time.Now().Add(time.Duration(c.offset.Load())).Round(0) }

func (c *clock) set(now time.Time) { c.offset.Store(int64(time.Until(now))) }

// listingCache shares listings through Redis, with a lock so that one process lists for all. When
// Redis is absent or fails, it is empty and the lock is always granted.
type listingCache struct {
	redis        *redis.Client
	sealer       *seal.Sealer
	large        *cache.Cache
	clock        *clock
	logger       *slog.Logger
	broken       prometheus.Counter
	warnings     rate.Sometimes
	claim, store *redis.Script
}

func newListingCache(client *redis.Client, sealer *seal.Sealer, clock *clock, logger *slog.Logger, broken prometheus.Counter) *listingCache {
	return &listingCache{
		redis: client, sealer: sealer, large: cache.New(client, sealer), clock: clock, logger: logger, broken: broken,
		warnings: rate.Sometimes{Interval: time.Minute},
		claim:    redis.NewScript(claimLua), store: redis.NewScript(publishLua),
	}
}

// cacheStatus is what Redis says of one listing.
type cacheStatus struct {
	now time.Time
	// published is the start of the listing in Redis, as far as an unsealed value can be believed.
	published time.Time
	locked    bool
}

func (c *listingCache) keys(id string) []string {
	key := "oars:1:listing:" + c.sealer.Digest("listing", id)
	return []string{key, key + ":turn"}
}

// status reads the state of a listing. With a token it also takes the lock, if that is free.
func (c *listingCache) status(ctx context.Context, id, token string) cacheStatus {
	if c.redis == nil {
		return cacheStatus{now: c.clock.now(), locked: true}
	}
	ctx, cancel := context.WithTimeout(ctx, redisLimit)
	defer cancel()
	reply, err := c.claim.Run(ctx, c.redis, c.keys(id), token, lockTTL.Milliseconds()).Int64Slice()
	if err != nil || len(reply) != 4 {
		c.warn("listings are not shared while Redis fails", err)
		return cacheStatus{now: c.clock.now(), locked: true}
	}
	now := time.Unix(reply[0], reply[1]*int64(time.Microsecond))
	c.clock.set(now)
	n := cacheStatus{now: now, locked: reply[3] == 1}
	if reply[2] > 0 {
		n.published = time.UnixMicro(reply[2])
	}
	return n
}

func (c *listingCache) largeKey(id string) string { return "listing:" + c.sealer.Digest("listing", id) }

// read returns the listing that Redis holds, or nil. A large one can be gone, or be older than the published start.
func (c *listingCache) read(ctx context.Context, id string) (l *listing) {
	ctx, cancel := context.WithTimeout(ctx, redisLimit)
	defer cancel()
	key := c.keys(id)[0]
	data, err := c.redis.HGet(ctx, key, "body").Bytes()
	if err == nil {
		data, err = c.sealer.Open(key+" body", data)
	} else if errors.Is(err, redis.Nil) {
		data, err = c.large.Get(ctx, c.largeKey(id))
	}
	if err == nil && data != nil {
		l, err = decodeListing(data)
	}
	if errors.Is(err, seal.ErrBroken) || errors.Is(err, errListingFormat) {
		c.broken.Inc()
	}
	c.warn("a listing in Redis could not be used", err)
	return l
}

// publish releases the lock, and stores the listing that this process made unless it is nil. Its start is
// stored even if the listing finds no room, so that other processes know theirs to be outdated.
func (c *listingCache) publish(ctx context.Context, id, token string, l *listing) {
	if c.redis == nil {
		return
	}
	ctx, keys := context.WithoutCancel(ctx), c.keys(id)
	var at int64
	var sealed []byte
	if l != nil {
		at = l.at.UnixMicro()
		if data := l.encode(); len(data) < largeListing {
			sealed = c.sealer.Seal(keys[0]+" body", data)
		} else {
			c.warn("a large listing is not shared", c.large.Put(ctx, c.largeKey(id), data))
		}
	}
	ctx, cancel := context.WithTimeout(ctx, redisLimit)
	defer cancel()
	c.warn("a listing could not be written to Redis", c.store.Run(ctx, c.redis, keys, token, at, sealed, listingLife.Milliseconds()).Err())
}

func (c *listingCache) warn(message string, err error) {
	if err != nil && !errors.Is(err, context.Canceled) {
		c.warnings.Do(func() { c.logger.Warn(message, "error", err) })
	}
}
