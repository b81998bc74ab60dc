package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/format/index"

	"github.com/oars-cd/oars/internal/manifests/source/gitdir"
	"github.com/oars-cd/oars/internal/manifests/source/gitwire"
)

// Clone is a Tree from Git, which can also give the .git folders that it would have on disk. These two
// methods wait to the end, and never give a *Pending.
type Clone interface {
	Tree
	// RefsDigest changes when the repository's branches or tags do, by a listing that began at notBefore or later.
	RefsDigest(ctx context.Context, notBefore time.Time) (string, error)
	// GitFolder passes on the files of a folder's .git, which only the root and submodules have. It fetches all
	// branches and tags with their history, since git gives other answers with less, and no error.
	GitFolder(ctx context.Context, folder string, each func(gitdir.File) error) error
}

func (t *gitTree) RefsDigest(ctx context.Context, notBefore time.Time) (string, error) {
	l, err := Await(ctx, func() (*listing, error) {
		return t.store.listing(ctx, t.remote.listingQuery(t.ref, notBefore), t.store.flights.Deadline())
	})
	if err != nil {
		return "", err
	}
	var refs []string
	for _, i := range l.items {
		if strings.HasPrefix(i.name, "refs/tags/") || strings.HasPrefix(i.name, "refs/heads/") {
			refs = append(refs, i.name, i.value, i.tag)
		}
	}
	return fingerprint(refs...), nil
}

func (t *gitTree) GitFolder(ctx context.Context, folder string, each func(gitdir.File) error) error {
	rooted, err := Await(ctx, func() (*gitTree, error) { return t.rootedAt(folder) })
	if rooted == nil {
		return err
	}
	pack, err := t.store.newScratchFile()
	if err != nil {
		return &Unavailable{Err: err}
	}
	defer pack.Close()
	clone, err := rooted.clone(ctx, pack)
	if err != nil {
		return err
	}
	files, err := clone.Folder()
	for i := 0; i < len(files) && err == nil; i++ {
		err = each(files[i])
	}
	return err
}

// rootedAt returns the tree whose root is a folder, or nil.
func (t *gitTree) rootedAt(folder string) (*gitTree, error) {
	if folder == "." {
		return t, nil
	}
	at, entry, err := t.find(folder)
	if err != nil || !entry.submodule {
		return nil, err
	}
	return at.tree.submodule(at.path, entry.hash)
}

// clone writes the clone's objects to pack.
func (t *gitTree) clone(ctx context.Context, pack *scratchFile) (clone gitdir.Clone, err error) {
	s, r := t.store, t.remote
	c, err := s.obtain(ctx, r, goal{hash: t.commit, history: true}, time.Time{})
	if err != nil {
		return clone, err
	}
	defer func() {
		if errors.Is(err, errDamaged) {
			s.metrics.damagedCopies.Inc()
			s.discard(r.id, c)
			err = &Unavailable{Err: err}
		}
	}()
	if clone.Refs, err = s.fetchAllRefs(ctx, r, c); err != nil {
		return clone, err
	}
	commit, err := c.peel(t.commit)
	if err != nil {
		return clone, err
	}
	if clone.Files, err = s.indexEntries(c, commit.TreeHash, ".", nil); err != nil {
		return clone, err
	}
	if clone.PackIndex, err = c.packs().WritePack(ctx, pack); err != nil {
		s.makeRoom(err)
		return clone, &Unavailable{Err: fmt.Errorf("copying the history of %s: %w", r.name, err)}
	}
	clone.URL, clone.Head, clone.Pack = r.access.URL, commit.Hash, io.NewSectionReader(pack, 0, pack.size.Load())
	return clone, nil
}

// fetchAllRefs adds the branches and tags to a copy, and returns them.
func (s *Store) fetchAllRefs(ctx context.Context, r *remote, c *gitCopy) (refs []gitwire.Ref, _ error) {
	r.fetching.Lock()
	defer r.fetching.Unlock()
	var cause error
	err := s.download(ctx, r, r.address, "the fetch of the branches and tags of "+r.name, func(ctx context.Context) error {
		refs, cause = s.fetchRefs(ctx, r, c, 0)
		return cause
	})
	if errors.Is(cause, errDamaged) {
		return nil, cause
	}
	if s.gitCopy(r) == c {
		s.keep(r.id, c)
	}
	return refs, err
}

// indexEntries appends the files under a tree object, as git add would list them.
func (s *Store) indexEntries(c *gitCopy, tree plumbing.Hash, folder string, files []*index.Entry) ([]*index.Entry, error) {
	entries, err := s.folder(c, tree)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		file := &index.Entry{Name: path.Join(folder, entry.Name), Hash: entry.hash, Mode: filemode.Regular}
		switch {
		case strings.EqualFold(entry.Name, ".git"):
			return nil, fmt.Errorf("the commit has %s, which Git would not check out", file.Name)
		case len(files) > maxObjects:
			return nil, fmt.Errorf("the commit has more than %d files", maxObjects)
		case entry.submodule:
			file.Mode = filemode.Submodule
		case entry.Mode.IsDir():
			if files, err = s.indexEntries(c, entry.hash, file.Name, files); err != nil {
				return nil, err
			}
			continue
		case entry.Mode == modeLink:
			file.Mode = filemode.Symlink
		case entry.Executable:
			file.Mode = filemode.Executable
		}
		files = append(files, file)
	}
	return files, nil
}

// packs returns what the copy holds now.
func (c *gitCopy) packs() gitdir.Packs {
	c.mu.RLock()
	defer c.mu.RUnlock()
	objects := make(map[int64]plumbing.Hash, len(c.offsets))
	for hash, offset := range c.offsets {
		objects[offset] = hash
	}
	return gitdir.Packs{File: c.scratchFile, Objects: objects, HashAt: func(offset int64) (plumbing.Hash, error) {
		found, err := c.objectAt(offset, c.offset, 0)
		if err != nil {
			return plumbing.ZeroHash, err
		}
		return found.hash(), nil
	}}
}
