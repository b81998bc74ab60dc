package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/oars-cd/oars/internal/manifests/source/gitwire"
)

const (
	// recentDepth is how far below the branch heads a commit is sought before all history is fetched.
	recentDepth = 50
	// A server walks the tree of each have of a shallow fetch, so it is told of few.
	maxShallowHaves = 4
	maxHaves        = 256
	// A copy starts afresh after this many fetches, or at this size. That sheds old commits, and
	// bounds the chains of deltas that lead through them.
	maxFetches  = 1000
	maxCopySize = 2 << 30
)

// goal is what a fetch is for: an object, or a commit that starts with a prefix.
type goal struct {
	hash   plumbing.Hash
	prefix string
	// history asks for all ancestors too.
	history bool
}

func (g goal) String() string {
	if g.history {
		return "the history of " + g.hash.String()
	}
	return cmp.Or(g.prefix, g.hash.String())
}

func (g goal) found(c *gitCopy) bool {
	if g.prefix != "" {
		return len(c.commitsWith(g.prefix)) > 0
	}
	return c.has(g.hash)
}

func (s *Store) gitCopy(r *remote) *gitCopy {
	held, _ := s.copies.get(r.id)
	c, _ := held.(*gitCopy)
	return c
}

// obtain returns a copy of the repository that meets the goal.
func (s *Store) obtain(ctx context.Context, r *remote, g goal, deadline time.Time) (*gitCopy, error) {
	if c := s.gitCopy(r); c != nil && !g.history && g.found(c) {
		return c, nil
	}
	what := fmt.Sprintf("the fetch of %s from %s", g, r.name)
	return share(ctx, s.flights, r.fetchCall(g.String(), what, deadline), func(ctx context.Context) (c *gitCopy, err error) {
		arrived := time.Now()
		r.fetching.Lock()
		defer r.fetching.Unlock()
		if c = s.gitCopy(r); c != nil && (c.complete[g.hash] || !g.history && g.found(c)) {
			return c, nil
		}
		if r.outage.at.After(arrived) {
			// Fetches that queue for a hung server would otherwise each wait out the limit in turn.
			return nil, r.explain(ctx, what, r.outage.err)
		}
		err = s.download(ctx, r, r.address, what, func(ctx context.Context) error {
			c, err = s.fetchOrRenew(ctx, r, c, g)
			if ctx.Err() != nil {
				r.outage.at, r.outage.err = time.Now(), &Unavailable{Err: context.Cause(ctx)}
			}
			return err
		})
		return c, err
	})
}

// expandCommit returns the commit that starts with a prefix.
func (s *Store) expandCommit(ctx context.Context, r *remote, prefix string, deadline time.Time) (string, error) {
	c, err := s.obtain(ctx, r, goal{prefix: prefix}, deadline)
	if err != nil {
		return "", err
	}
	commits := c.commitsWith(prefix)
	if len(commits) != 1 {
		return "", ambiguous(prefix, r)
	}
	return commits[0].String(), nil
}

// fetchOrRenew adds to the copy, or starts a new one if it is nil, worn or proves to be damaged.
func (s *Store) fetchOrRenew(ctx context.Context, r *remote, c *gitCopy, g goal) (*gitCopy, error) {
	if c != nil && c.fetches < maxFetches && c.size.Load() < maxCopySize {
		err := s.fetch(ctx, r, c, g)
		if !errors.Is(err, errDamaged) {
			s.keep(r.id, c)
			return c, err
		}
		s.metrics.damagedCopies.Inc()
		s.discard(r.id, c)
	}
	file, err := s.newScratchFile()
	if err != nil {
		return nil, err
	}
	c = newGitCopy(file, s.objects)
	if err = s.fetch(ctx, r, c, g); c.fetches == 0 {
		_ = file.Close()
		return nil, err
	}
	s.keep(r.id, c)
	return c, err
}

// fetch tries the cheapest way first: the object alone, then recent commits, then all history.
func (s *Store) fetch(ctx context.Context, r *remote, c *gitCopy, g goal) error {
	if g.prefix == "" {
		if served, err := s.fetchObject(ctx, r, c, g); served || ctx.Err() != nil {
			return err
		}
	}
	for _, depth := range []int{recentDepth, 0} {
		if depth > 0 && g.history {
			continue
		}
		if _, err := s.fetchRefs(ctx, r, c, depth); err != nil || g.found(c) {
			return err
		}
	}
	return errors.New("no branch or tag of the repository has that commit")
}

// fetchObject asks for the object itself. served is false if the server would not send it, which
// in version 0 it may do for any that is not at the tip of a ref.
func (s *Store) fetchObject(ctx context.Context, r *remote, c *gitCopy, g goal) (served bool, err error) {
	depth := 1
	if g.history {
		depth = 0
	}
	if endpoint := r.endpoint.Load(); endpoint != nil {
		if served, err := c.receive(ctx, r.resume(ctx, endpoint), []plumbing.Hash{g.hash}, depth); served || ctx.Err() != nil {
			return true, err
		}
	}
	session, err := s.dialGit(ctx, r)
	if err != nil {
		return true, err
	}
	defer session.close()
	want, name, refs := g.hash, g.hash.String(), session.offer.Refs
	tip := slices.IndexFunc(refs, func(ref gitwire.Ref) bool { return ref.Commit == name || ref.Tag == name })
	if tip >= 0 && refs[tip].Commit == name {
		// Of an annotated tag, it is the tag object that is on offer.
		want = plumbing.NewHash(cmp.Or(refs[tip].Tag, name))
	}
	served, err = c.receive(ctx, session, []plumbing.Hash{want}, depth)
	// A server that is failing is not asked for more.
	return served || tip >= 0 || statusOf(err) == http.StatusBadGateway || statusOf(err) == http.StatusServiceUnavailable, err
}

// fetchRefs fetches the branches to a depth, or with zero all of the branches and tags. It returns those refs.
func (s *Store) fetchRefs(ctx context.Context, r *remote, c *gitCopy, depth int) ([]gitwire.Ref, error) {
	session, err := s.dialGit(ctx, r)
	if err != nil {
		return nil, err
	}
	defer session.close()
	prefixes := []string{"refs/heads/"}
	if depth == 0 {
		prefixes = append(prefixes, "refs/tags/")
	}
	refs, err := session.refs(prefixes)
	if err != nil {
		return nil, err
	}
	var wants []plumbing.Hash
	for _, ref := range refs {
		if hash := plumbing.NewHash(cmp.Or(ref.Tag, ref.Commit)); !c.complete[hash] {
			wants = append(wants, hash)
		}
	}
	if len(wants) == 0 {
		return refs, nil
	}
	plumbing.HashesSort(wants)
	_, err = c.receive(ctx, session, slices.Compact(wants), depth)
	return refs, err
}

// receive asks for a pack and stores it. served is false if the server did not begin to send one.
func (c *gitCopy) receive(ctx context.Context, session *gitSession, wants []plumbing.Hash, depth int) (served bool, err error) {
	request := gitwire.PackRequest{Wants: wants, Haves: c.withHistory}
	if depth > 0 && session.offer.Shallow() {
		request.Depth, request.Haves = depth, c.recent
	}
	err = session.ask(request.Encode(session.offer.Server), func(answer io.Reader) error {
		pack, err := gitwire.FindPack(answer)
		if served = err == nil; !served {
			return err
		}
		return c.addPack(ctx, pack)
	})
	if err != nil {
		return served, err
	}
	return true, c.noteReceived(request)
}

// noteReceived records what later requests can claim to have.
func (c *gitCopy) noteReceived(request gitwire.PackRequest) error {
	c.fetches++
	for _, want := range request.Wants {
		commit, err := c.peel(want)
		if errors.Is(err, errNotCommit) {
			continue
		}
		if err != nil {
			return err
		}
		c.recent = pushFront(c.recent, commit.Hash, maxShallowHaves)
		if request.Depth == 0 {
			c.complete[want], c.complete[commit.Hash] = true, true
			c.withHistory = pushFront(c.withHistory, commit.Hash, maxHaves)
		}
	}
	return nil
}

func pushFront(hashes []plumbing.Hash, hash plumbing.Hash, most int) []plumbing.Hash {
	hashes = slices.Insert(slices.DeleteFunc(hashes, func(h plumbing.Hash) bool { return h == hash }), 0, hash)
	return hashes[:min(len(hashes), most)]
}
