package redisconn

import (
	"errors"

	"github.com/redis/go-redis/v9"
)

// ErrFull stands for Redis' own words, which name a script and not the remedy.
var ErrFull = errors.New("the memory of Redis is full, so it refuses writes until its maxmemory is raised")

// Explain turns a refusal for lack of memory into ErrFull, and returns any other error as it is.
func Explain(err error) error {
	if redis.IsOOMError(err) {
		return ErrFull
	}
	return err
}
