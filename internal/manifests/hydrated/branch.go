package hydrated

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/settings"
	"github.com/oars-cd/oars/internal/manifests/source"
	"github.com/oars-cd/oars/internal/manifests/source/gitedit"
	"github.com/oars-cd/oars/internal/manifests/source/gitwire"
)

// ErrMoved says that somebody else pushed first. Open the branch again, and start over.
var ErrMoved = errors.New("the branch keeps moving")

// Place is a branch to hydrate.
type Place struct {
	// Reader and Writer are one repository, with the credentials for each purpose.
	Reader, Writer *source.Git
	URL            string
	// Target is the branch. A new one starts from the first of Synced, which are the branches that its
	// Applications sync from. Those are made if they are missing, with an empty commit.
	Target string
	Synced []string
}

// Branch is a Place as Open found it. A push fails if it has moved since.
type Branch struct {
	Place
	tips map[string]plumbing.Hash
	// base is the tip of Target or, if that is new, of the branch that it starts from. It is zero if both are new.
	base    plumbing.Hash
	objects gitedit.Objects
}

func head(branch string) string { return "refs/heads/" + strings.TrimPrefix(branch, "refs/heads/") }

// Open asks the server for the present state of a branch.
func Open(ctx context.Context, p Place) (_ *Branch, err error) {
	names := []string{notesRef}
	for _, branch := range append([]string{p.Target}, p.Synced...) {
		if plumbing.ReferenceName(head(branch)).Validate() != nil || branch == "HEAD" {
			return nil, fmt.Errorf("%q is not the name of a branch", branch)
		}
		names = append(names, head(branch))
	}
	b := &Branch{Place: p}
	if b.tips, err = p.Reader.Tips(ctx, names...); err != nil {
		return nil, err
	}
	if b.base = cmp.Or(b.tips[head(p.Target)], b.tips[head(p.Synced[0])]); !b.base.IsZero() {
		b.objects, err = p.Reader.Objects(ctx, b.base)
	}
	return b, err
}

// Manifest returns what a path holds, and whether it has been hydrated.
func (b *Branch) Manifest(folder string) (_ []byte, exists bool, _ error) {
	return b.read(path.Join(folder, api.HydratedFile))
}

func (b *Branch) read(file string) (_ []byte, exists bool, _ error) {
	draft, err := gitedit.New(b.objects, b.base)
	if err != nil {
		return nil, false, err
	}
	return draft.Read(file)
}

// Commit pushes a change, unless the branch has its manifests already. It returns the branch's tip.
func (b *Branch) Commit(ctx context.Context, c Change) (tip string, _ error) {
	draft, err := b.draft(c.Texts, b.base, b.Synced[0])
	if err != nil {
		return "", err
	}
	// All that can fail without the server comes before the first push.
	updates, err := b.missingBranches(c.Texts, draft)
	if err != nil {
		return "", err
	}
	changed, err := c.write(draft, b.URL)
	if err == nil && changed {
		var message string
		if message, err = c.Message(); err == nil {
			err = draft.Commit(signature(c.Texts), message)
		}
	}
	if err != nil {
		return "", err
	}
	if old := b.tips[head(b.Target)]; draft.Head != old {
		update, err := updateOf(head(b.Target), old, draft)
		if err != nil {
			return "", err
		}
		updates = append(updates, update)
	}
	for _, update := range updates {
		if err := b.push(ctx, update); err != nil {
			return "", err
		}
	}
	return draft.Head.String(), nil
}

// draft starts from a commit or, if that is zero, from a new and empty one for a branch.
func (b *Branch) draft(texts settings.Hydrator, from plumbing.Hash, branch string) (*gitedit.Draft, error) {
	draft, err := gitedit.New(b.objects, from)
	if err == nil && from.IsZero() {
		err = draft.Commit(signature(texts), "Start branch "+branch+"\n")
	}
	return draft, err
}

// missingBranches makes the synced branches that do not exist. A new Target shares its first commit with them,
// so that it can be merged.
func (b *Branch) missingBranches(texts settings.Hydrator, target *gitedit.Draft) (updates []gitwire.Update, err error) {
	for _, branch := range b.Synced {
		if head(branch) == head(b.Target) || !b.tips[head(branch)].IsZero() {
			continue
		}
		draft := target
		if !b.base.IsZero() {
			if draft, err = b.draft(texts, plumbing.ZeroHash, branch); err != nil {
				return nil, err
			}
		}
		update, err := updateOf(head(branch), plumbing.ZeroHash, draft)
		if err != nil {
			return nil, err
		}
		updates = append(updates, update)
	}
	return updates, nil
}

// NeedsCommit reports whether a change would alter a manifest, or the branch does not exist.
func (b *Branch) NeedsCommit(c Change) (bool, error) {
	draft, err := gitedit.New(b.objects, b.base)
	if err != nil {
		return false, err
	}
	changed, err := c.write(draft, b.URL)
	return changed || b.tips[head(b.Target)].IsZero(), err
}

// Base returns the commit that a change would follow.
func (b *Branch) Base() string { return b.base.String() }

func updateOf(ref string, old plumbing.Hash, draft *gitedit.Draft) (gitwire.Update, error) {
	pack, err := draft.Pack()
	return gitwire.Update{Ref: ref, Old: old, New: draft.Head, Pack: pack}, err
}

// push looks at the ref after a failure, since an answer can be lost, and servers word a lost race as they like.
func (p Place) push(ctx context.Context, update gitwire.Update) error {
	refused := p.Writer.Push(ctx, update)
	if refused == nil {
		return nil
	}
	switch tips, err := p.Reader.Tips(ctx, update.Ref); {
	case err != nil || tips[update.Ref] == update.Old:
		return refused
	case tips[update.Ref] != update.New:
		return fmt.Errorf("%w: %w", ErrMoved, refused)
	}
	return nil
}

var notInSignature = strings.NewReplacer("<", "", ">", "", "\n", " ", "\r", "")

func signature(texts settings.Hydrator) object.Signature {
	return object.Signature{Name: notInSignature.Replace(texts.AuthorName), Email: notInSignature.Replace(texts.AuthorEmail), When: time.Now().UTC()}
}
