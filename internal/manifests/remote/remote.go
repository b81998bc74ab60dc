// Package remote follows what a render reads from outside its Application's sources: Kustomize remote
// bases, chart dependencies in a range, and files by URL. These can change while no revision does.
//
// A worker records in the Index what it read. The scheduler's poll asks the servers what they have
// now, and has the Applications that differ rendered again.
package remote

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/oars-cd/oars/internal/config/redact"
	"github.com/oars-cd/oars/internal/manifests/source"
	"github.com/oars-cd/oars/internal/store/seal"
)

const (
	// indexKey is a hash with a sealed Record for each Application that reads a remote.
	indexKey     = "oars:1:remotes"
	recordFormat = 1
	redisTimeout = 5 * time.Second
	// indexLife is how long the hash outlasts the last poll. Only a poll removes the Records of Applications
	// that are gone, so with polls turned off no write may put its end off.
	indexLife = 7 * 24 * time.Hour
)

// Remote is a file by URL or else a Ref, as a render found it.
type Remote struct {
	URL string     `json:"url,omitempty"`
	Ref source.Ref `json:"ref,omitzero"`
	// Version is the Ref's resolved revision or the file's digest. It is empty if the server had none.
	Version string `json:"version,omitempty"`
}

// String names the remote, with no credentials.
func (r Remote) String() string {
	if r.URL != "" {
		return redact.URL(r.URL)
	}
	return redact.URL(r.Ref.Repository.URL) + " " + r.Ref.Revision
}

// Record is what the last render of an Application read.
type Record struct {
	Format int `json:"format"`
	// Secrets is the RepositoriesDigest of the settings that the Refs have their credentials from.
	Secrets string   `json:"secrets"`
	Remotes []Remote `json:"remotes"`
}

// Index holds the Records in Redis, by the Application's ID. Every render writes its own again.
type Index struct {
	Redis  *redis.Client
	Sealer *seal.Sealer
}

// Put replaces an Application's Record.
func (x Index) Put(ctx context.Context, app string, record Record) error {
	record.Format = recordFormat
	text, err := json.Marshal(record)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, redisTimeout)
	defer cancel()
	pipe := x.Redis.Pipeline()
	pipe.HSet(ctx, indexKey, app, x.Sealer.Seal(indexKey+" "+app, text))
	left := pipe.TTL(ctx, indexKey)
	if _, err := pipe.Exec(ctx); err != nil || left.Val() >= 0 {
		return err
	}
	return x.Redis.Expire(ctx, indexKey, indexLife).Err()
}

// Delete removes an Application's Record.
func (x Index) Delete(ctx context.Context, app string) error {
	ctx, cancel := context.WithTimeout(ctx, redisTimeout)
	defer cancel()
	return x.Redis.HDel(ctx, indexKey, app).Err()
}

// All returns the Records, and renews their life. One that cannot be read is empty, and so matches no settings.
func (x Index) All(ctx context.Context) (map[string]Record, error) {
	ctx, cancel := context.WithTimeout(ctx, redisTimeout)
	defer cancel()
	sealed, err := x.Redis.HGetAll(ctx, indexKey).Result()
	if len(sealed) > 0 {
		err = x.Redis.Expire(ctx, indexKey, indexLife).Err()
	}
	if err != nil {
		return nil, fmt.Errorf("reading the remotes of Applications from Redis: %w", err)
	}
	records := make(map[string]Record, len(sealed))
	for app, value := range sealed {
		var record Record
		text, err := x.Sealer.Open(indexKey+" "+app, []byte(value))
		if err != nil || json.Unmarshal(text, &record) != nil || record.Format != recordFormat {
			record = Record{}
		}
		records[app] = record
	}
	return records, nil
}
