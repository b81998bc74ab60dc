package plugin

import (
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

// Options say where the sidecars are, and what they are given.
type Options struct {
	// Sockets is the folder in which they listen. Without it there are none.
	Sockets string
	// Count is how many there are, or 0 if that is not known.
	Count int
	// Revision stands for their images and configuration, which they do not reveal.
	Revision string
	Timeout  time.Duration
	// Exclusions are patterns of paths that are not sent, separated by semicolons.
	Exclusions       string
	UseGeneratePaths bool
}

// Add defines the flags.
func (o *Options) Add(flags *pflag.FlagSet) {
	flags.StringVar(&o.Sockets, "plugin-sockets", "", "`folder` in which the sidecars of config management plugins listen")
	flags.IntVar(&o.Count, "plugin-count", 0, "how many sidecars must be up for discovery; 0 is the most that any worker has seen")
	flags.StringVar(&o.Revision, "plugin-revision", "", "`text` that changes with the sidecars' images and configuration; without it each start of one renews its renders")
	flags.DurationVar(&o.Timeout, "plugin-timeout", time.Minute, "limit on one call to a sidecar")
	flags.StringVar(&o.Exclusions, "plugin-tar-exclude", "", "`patterns` of paths to leave out of what a sidecar is sent, separated by semicolons")
	flags.BoolVar(&o.UseGeneratePaths, "plugin-use-manifest-generate-paths", false, "send a plugin only the folder that holds an Application's manifest-generate-paths")
}

func (o Options) check() error {
	switch {
	case o.Count < 0:
		return fmt.Errorf("--plugin-count is %d, and must be at least 0", o.Count)
	case o.Sockets == "" && o.Count > 0:
		return errors.New("--plugin-count needs --plugin-sockets")
	case o.Sockets == "":
		return nil
	case o.Timeout < time.Second:
		return fmt.Errorf("--plugin-timeout is %s, and must be at least 1s", o.Timeout)
	}
	for _, pattern := range o.exclusions() {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("--plugin-tar-exclude has %q: %w", pattern, err)
		}
	}
	return nil
}

func (o Options) exclusions() (patterns []string) {
	for pattern := range strings.SplitSeq(o.Exclusions, ";") {
		if pattern = strings.TrimSpace(pattern); pattern != "" {
			patterns = append(patterns, pattern)
		}
	}
	return patterns
}
