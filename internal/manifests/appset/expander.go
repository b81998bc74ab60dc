package appset

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/oars-cd/oars/internal/manifests/render/job"
	"github.com/oars-cd/oars/internal/manifests/render/sandbox"
)

// The limits on one expansion.
const (
	timeLimit       = 10 * time.Second
	memoryLimit     = 512 << 20
	maxRepositories = 200
)

// Expander expands ApplicationSets in a render child, since a template can be neither interrupted nor held to a
// size inside a process. It is safe for concurrent use.
type Expander struct {
	pool *sandbox.Pool
	// turn gives each expansion the whole of the memory limit.
	turn sync.Mutex
}

// NewExpander returns an Expander, which must be closed. It starts no child until one is needed.
func NewExpander() (*Expander, error) { return newExpander(timeLimit, memoryLimit) }

func newExpander(timeout time.Duration, memory int64) (*Expander, error) {
	pool, err := sandbox.NewPool(sandbox.Options{Children: 1, Timeout: timeout, MemoryLimit: memory, Idle: time.Minute})
	return &Expander{pool: pool}, err
}

// Close stops the child.
func (x *Expander) Close() { x.pool.Close() }

// Expand returns the manifests of an ApplicationSet's Applications. Its errors show no secret values.
func (x *Expander) Expand(ctx context.Context, manifest Object, in Inputs) ([]Object, error) {
	s := &session{Inputs: in, manifest: manifest, repositories: map[job.Tree]listed{}}
	outcome, err := x.run(ctx, s)
	// A repository is fetched between rounds, so that the limit on time does not depend on the network.
	for errors.Is(err, job.ErrLater) {
		if err = s.openWanted(); err == nil {
			outcome, err = x.run(ctx, s)
		}
	}
	var made output
	if err == nil && outcome.Output != nil {
		err = json.Unmarshal(outcome.Output, &made)
	}
	if err == nil && outcome.Failure != "" {
		err = childError{outcome.Failure, made.Unsupported}
	}
	return made.Applications, hiding(manifest["spec"], err)
}

func (x *Expander) run(ctx context.Context, s *session) (job.Outcome, error) {
	x.turn.Lock()
	defer x.turn.Unlock()
	return x.pool.Run(ctx, job.Job{Expand: true}, s.answer)
}

// childError is an error that has come from the child as text.
type childError struct {
	text        string
	unsupported bool
}

func (e childError) Error() string        { return e.text }
func (e childError) Is(target error) bool { return e.unsupported && target == ErrUnsupported }

// session answers the questions of one expansion.
type session struct {
	Inputs
	manifest     Object
	repositories map[job.Tree]listed
	// wanted is the repository for which the last round was given up.
	wanted job.Tree
}

// listed is a repository with all its paths.
type listed struct {
	Repository
	entries []job.Entry
}

func (s *session) answer(q job.Question) (answer job.Answer, err error) {
	switch repository, isOpen := s.repositories[q.Tree]; {
	case q.Op == job.ApplicationSet:
		answer.Data, err = json.Marshal(input{s.manifest, s.NewGlobbing})
	case q.Op == job.Clusters:
		answer.Data, err = json.Marshal(s.Clusters())
	case !isOpen:
		s.wanted, err = q.Tree, job.ErrLater
	case q.Op == job.Paths:
		answer.Entries = repository.entries
	default:
		answer.Data, err = repository.ReadFile(q.Name)
	}
	return answer, err
}

func (s *session) openWanted() error {
	if len(s.repositories) == maxRepositories {
		return fmt.Errorf("its git generators read more than %d repositories or revisions", maxRepositories)
	}
	repository, err := s.Repository(s.wanted.Address, s.wanted.Revision)
	if err != nil {
		return err
	}
	folders, files, err := repository.Paths()
	if err != nil {
		return err
	}
	var entries []job.Entry
	for _, name := range folders {
		entries = append(entries, job.Entry{Name: name, Mode: fs.ModeDir})
	}
	for _, name := range files {
		entries = append(entries, job.Entry{Name: name})
	}
	s.repositories[s.wanted] = listed{repository, entries}
	return nil
}
