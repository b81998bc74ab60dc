package scheduler

import (
	"context"
	"regexp"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/oars-cd/oars/internal/config/settings"
	"github.com/oars-cd/oars/internal/manifests/source"
)

// pushChannel carries the URLs of pushed repositories from whichever replica took the webhook to the
// leader. A message that is lost costs one poll interval, and one that is forged costs a listing.
const pushChannel = "oars:1:pushed"

// Pushed makes the leader list these repositories now. It does not block.
func (s *Scheduler) Pushed(repoURLs []string) {
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), requestLimit)
		defer cancel()
		if err := s.opts.Redis.Publish(ctx, pushChannel, strings.Join(repoURLs, "\n")).Err(); err != nil {
			s.log.Warn("a push will be found only by the next poll", "error", err)
		}
	}()
}

var schemeAndUser = regexp.MustCompile(`^(?:\w+://)?(?:[^/]*@)?(?:(?:alt)?ssh\.)?([^/]*?)(?::\d+)?/`)

// repoAddress reduces a URL to its host and path. An event cannot know the scheme, user, port or SSH
// gateway by which an Application reaches the repository, and a false match costs only a listing.
func repoAddress(url string) string {
	return schemeAndUser.ReplaceAllString(settings.NormalizeURL(url), "$1/")
}

func (t *term) followPushes(ctx context.Context) {
	subscription := t.opts.Redis.Subscribe(ctx, pushChannel)
	defer context.AfterFunc(ctx, func() { _ = subscription.Close() })()
	for message := range subscription.Channel(redis.WithChannelHealthCheckInterval(10 * time.Second)) {
		named := map[string]bool{}
		for url := range strings.SplitSeq(message.Payload, "\n") {
			named[repoAddress(url)] = true
		}
		current := t.opts.Settings.Current()
		for _, app := range t.fleet() {
			for _, s := range app.Spec.Inputs() {
				if named[repoAddress(s.RepoURL)] {
					t.poller.listSoon([]string{source.RefOf(s, current, app.Spec.ProjectName()).Listing()})
				}
			}
		}
	}
}
