package source

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oars-cd/oars/internal/store/seal"
	"github.com/oars-cd/oars/internal/testbed/redisbed"
)

// fleet is several Stores, as of several processes, with one Redis and one repository.
type fleet struct {
	*gitServer
	redis   *redisbed.Redis
	options Options
	repo    *testRepo
	first   string
}

func newFleet(t *testing.T) *fleet {
	t.Helper()
	f := &fleet{gitServer: newGitServer(t), redis: redisbed.New(t)}
	f.options = Options{Redis: f.redis.Client(), Sealer: seal.NewRandom()}
	f.repo = f.gitServer.repo(t, "a")
	f.first = f.repo.commit(files{"a": "1"})
	return f
}

func (f *fleet) now(t *testing.T) time.Time {
	t.Helper()
	now, err := f.options.Redis.Time(t.Context()).Result()
	require.NoError(t, err)
	return now
}

func TestRefreshesShareListings(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	stores := []*Store{newStore(t, f.options), newStore(t, f.options), newStore(t, f.options)}
	resolve(t, stores[0], f.repo.ref("main"), time.Time{})
	second, notBefore := f.repo.commit(files{"a": "2"}), f.now(t)

	var callers sync.WaitGroup
	for i := range 300 {
		callers.Go(func() {
			resolved, err := stores[i%3].Resolve(t.Context(), f.repo.ref("main"), notBefore)
			assert.NoError(t, err)
			assert.Equal(t, second, resolved.Revision)
			assert.False(t, resolved.ListedAt.Before(notBefore))
		})
	}
	callers.Wait()
	// One new listing, or on a machine slow enough to outlast a turn, one for each process.
	require.LessOrEqual(t, f.listings.Load(), int64(1+3))

	before := f.listings.Load()
	require.Equal(t, second, resolve(t, newStore(t, f.options), f.repo.ref("main"), notBefore))
	third := f.repo.commit(files{"a": "3"})
	require.Equal(t, third, resolve(t, stores[0], f.repo.ref("main"), later))
	require.Equal(t, third, resolve(t, stores[1], f.repo.ref("main"), time.Time{}), "another's later listing wins over its own")
	require.Equal(t, before+1, f.listings.Load())
}

// answerLate makes the next listing read the refs at once, and deliver them at release.
func (f *fleet) answerLate() (read <-chan struct{}, release func()) {
	done, gate := make(chan struct{}), make(chan struct{})
	f.on(func(w http.ResponseWriter, r *http.Request) bool {
		if f.kindOf(r) != "listing" {
			return false
		}
		f.intercept.Store(nil)
		recorded := httptest.NewRecorder()
		f.Handler.ServeHTTP(recorded, r)
		close(done)
		<-gate
		w.Header().Set("Content-Type", recorded.Header().Get("Content-Type"))
		_, _ = w.Write(recorded.Body.Bytes())
		return true
	})
	return done, sync.OnceFunc(func() { close(gate) })
}

func TestAListingBegunBeforeTheRequestDoesNotServeIt(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.options.MaxWait = time.Nanosecond
	s := newStore(t, f.options)
	read, release := f.answerLate()
	defer release()
	_, err := s.Resolve(t.Context(), f.repo.ref("main"), time.Time{})
	require.ErrorAs(t, err, new(*Pending))
	<-read

	second := f.repo.commit(files{"a": "2"})
	w := s.remotes.values()[0].listingQuery(f.repo.ref("main"), f.now(t))
	time.AfterFunc(10*time.Millisecond, release)
	l, err := s.listing(t.Context(), w, time.Time{})
	require.NoError(t, err)
	head, _ := l.find("HEAD")
	require.Equal(t, second, head.value)
}

func TestAFrozenProcessNeitherHoldsUpNorOverwrites(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	frozen, healthy := newStore(t, f.options), newStore(t, f.options)
	read, release := f.answerLate()
	defer release()
	var slow sync.WaitGroup
	slow.Go(func() {
		_, err := frozen.Resolve(t.Context(), f.repo.ref("main"), time.Time{})
		assert.NoError(t, err)
	})
	<-read

	second := f.repo.commit(files{"a": "2"})
	require.Equal(t, second, resolve(t, healthy, f.repo.ref("main"), later))
	release()
	slow.Wait()
	require.Equal(t, second, resolve(t, newStore(t, f.options), f.repo.ref("main"), time.Time{}))
	require.Equal(t, second, resolve(t, frozen, f.repo.ref("main"), time.Time{}))
	require.EqualValues(t, 2, f.listings.Load())
}

func TestRedisIsNotBelieved(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	ctx, client, s := t.Context(), f.options.Redis, newStore(t, f.options)
	other := f.gitServer.repo(t, "b")
	other.commit(files{"b": "1"})
	ref := f.repo.ref("main")
	key, otherKey := s.shared.keys(ref.Listing())[0], s.shared.keys(other.ref("").Listing())[0]
	resolve(t, s, ref, time.Time{})
	resolve(t, s, other.ref(""), time.Time{})
	old := client.HGet(ctx, key, "body").Val()
	require.NotContains(t, old, f.first)
	require.True(t, strings.HasPrefix(key, "oars:1:"))
	require.Positive(t, client.TTL(ctx, key).Val())

	for i, tc := range []struct {
		name   string
		tamper func()
		broken float64
	}{
		{"garbage", func() { client.HSet(ctx, key, "body", "x", "at", f.now(t).UnixMicro()) }, 1},
		{"another key's value", func() {
			client.HSet(ctx, key, "body", client.HGet(ctx, otherKey, "body").Val(), "at", f.now(t).UnixMicro())
		}, 1},
		{"an old value under a new time", func() { client.HSet(ctx, key, "body", old, "at", later.UnixMicro()) }, 0},
		{"another type", func() { client.Set(ctx, key, "x", 0) }, 0},
		{"a turn that never ends", func() { client.Set(ctx, key+":turn", "x", 0) }, 0},
	} {
		commit, notBefore := f.repo.commit(files{"a": fmt.Sprint("new", i)}), f.now(t)
		tc.tamper()
		reader := newStore(t, f.options)
		require.Equal(t, commit, resolve(t, reader, ref, notBefore), tc.name)
		require.GreaterOrEqual(t, testutil.ToFloat64(reader.metrics.brokenListings), tc.broken, tc.name)
		before := f.listings.Load()
		require.Equal(t, commit, resolve(t, newStore(t, f.options), ref, notBefore), tc.name)
		require.Equal(t, before, f.listings.Load(), "sharing works again after %s", tc.name)
	}

	f.redis.Kill()
	last := f.repo.commit(files{"a": "last"})
	require.Equal(t, last, resolve(t, s, ref, later), "without Redis")
}

func TestCredentialsKeepListingsAndObjectsApart(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.requirePassword("me", "right-password")
	s := newStore(t, f.options)
	ref := f.repo.ref("main")
	ref.Repository.Username, ref.Repository.Password = "me", "right-password"
	require.Equal(t, "1", read(t, open(t, s, ref), "a"))

	for _, password := range []string{"", "wrong-password"} {
		ref.Repository.Password = password
		_, err := s.Resolve(t.Context(), ref, time.Time{})
		require.ErrorContains(t, err, "401 Unauthorized")
		_, err = s.Open(t.Context(), ref, f.first)
		require.ErrorContains(t, err, "401 Unauthorized")
	}
}

func TestFailuresStayInTheirProcess(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	failing, peer := newStore(t, f.options), newStore(t, f.options)
	f.on(func(w http.ResponseWriter, _ *http.Request) bool {
		w.WriteHeader(http.StatusBadGateway)
		return true
	})
	require.True(t, isUnavailable(failureOf(t, failing, f.repo.ref("main"))))

	f.intercept.Store(nil)
	require.Equal(t, f.first, resolve(t, peer, f.repo.ref("main"), time.Time{}))
	require.Equal(t, f.first, resolve(t, failing, f.repo.ref("main"), time.Time{}), "the peer's listing serves it")
	require.EqualValues(t, 1, f.listings.Load())
}

func TestResolveAmongManyRefsReadsTheListingOnce(t *testing.T) {
	f := newFleet(t)
	ref, s := f.repo.ref("1.*"), newStore(t, f.options)
	s.shared.publish(t.Context(), ref.Listing(), "token", newListing(f.now(t), manyTags()))

	allocations := testing.AllocsPerRun(50, func() {
		require.Equal(t, fmt.Sprintf("%040d", 199), resolve(t, s, ref, time.Time{}))
	})
	require.Less(t, allocations, 1000.0)
	require.Contains(t, f.options.Redis.Info(t.Context(), "commandstats").Val(), "cmdstat_hget:calls=55,", "a look for each, two to post and two to read")
}

func manyTags() (items []item) {
	for i := range 10_000 {
		items = append(items, item{name: fmt.Sprintf("refs/tags/v%d.%d.0", i/100, i%100), value: fmt.Sprintf("%040d", i)})
	}
	return items
}

func TestALargeListingGivesWay(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	ctx, client, ref := t.Context(), f.options.Redis, f.repo.ref("main")
	poller, worker := newStore(t, f.options), newStore(t, f.options)
	poll := func(commit string) {
		poller.shared.publish(ctx, ref.Listing(), "token", newListing(f.now(t), append(manyTags(), item{name: "refs/heads/main", value: commit})))
	}
	poll(f.first)
	require.Equal(t, f.first, resolve(t, worker, ref, time.Time{}))
	require.Zero(t, f.listings.Load())
	require.Less(t, client.MemoryUsage(ctx, poller.shared.keys(ref.Listing())[0]).Val(), int64(1000), "what cannot be evicted")

	second := f.repo.commit(files{"a": "2"})
	poll(second)
	require.NoError(t, poller.shared.large.Delete(ctx, poller.shared.largeKey(ref.Listing())))
	require.Equal(t, second, resolve(t, worker, ref, time.Time{}), "an evicted listing still outdates the worker's own")
	require.EqualValues(t, 1, f.listings.Load())
}

func TestListingsThatFindNoRoomDoNotOutdateEachOther(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	ref, workers := f.repo.ref("main"), []*Store{newStore(t, f.options), newStore(t, f.options)}
	key := workers[0].shared.keys(ref.Listing())[0]
	listingsForTasks := func(want string) int {
		before := f.listings.Load()
		for i := range 10 {
			require.NoError(t, f.options.Redis.HDel(t.Context(), key, "body").Err())
			require.Equal(t, want, resolve(t, workers[i%2], ref, time.Time{}))
		}
		return int(f.listings.Load() - before)
	}
	require.LessOrEqual(t, listingsForTasks(f.first), 3)

	second := f.repo.commit(files{"a": "2"})
	resolve(t, newStore(t, f.options), ref, f.now(t))
	require.LessOrEqual(t, listingsForTasks(second), 3)
}
