package redisconn

import (
	"errors"
	"strings"
)

// ErrFull stands for Redis' own words, which name a script and not the remedy.
var ErrFull = errors.New("the memory of Redis is full, so it refuses writes until its maxmemory is raised")

// Explain turns a refusal for lack of memory into ErrFull, and returns any other error as it is.
func Explain(err error) error {
	// Before Redis 7, the refusal of a script has these words in its middle.
	if err != nil && strings.Contains(err.Error(), "OOM command not allowed") {
		return ErrFull
	}
	return err
}
