package checkout

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/oars-cd/oars/internal/manifests/source"
)

var (
	errPartial  = fmt.Errorf("its content %w, as in a partial clone: clone without --filter", ErrAbsent)
	errTooLarge = fmt.Errorf("it is larger than the limit of %d MiB", source.MaxFileSize>>20)
)

// Tree returns the files of a commit.
func (c *Checkout) Tree(revision Revision) (*Tree, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if tree := c.trees[revision.tree]; tree != nil {
		return tree, nil
	}
	var working *node
	if c.Files != nil {
		working = c.Files.root
	}
	root, err := c.readFolder(revision.tree, working)
	if err != nil {
		return nil, fmt.Errorf("reading the commit %s: %w", revision.Commit, err)
	}
	c.trees[revision.tree] = &Tree{root}
	return c.trees[revision.tree], nil
}

// readFolder takes a file from the working folder if that has the same, which is faster than a pack.
func (c *Checkout) readFolder(hash plumbing.Hash, working *node) (*node, error) {
	tree, err := object.GetTree(c.storage, hash)
	if errors.Is(err, plumbing.ErrObjectNotFound) {
		err = errPartial
	}
	if err != nil {
		return nil, err
	}
	children := make(map[string]*node, len(tree.Entries))
	for _, entry := range tree.Entries {
		n := &node{mode: modeFile, digest: entry.Hash.String(), read: func() ([]byte, error) { return c.blob(entry.Hash) }}
		switch entry.Mode {
		case filemode.Dir:
			if n, err = c.readFolder(entry.Hash, working.child(entry.Name)); err != nil {
				return nil, err
			}
		case filemode.Submodule:
			n = cmp.Or(working.child(entry.Name).submoduleAt(entry.Hash), &node{mode: modeFolder, digest: n.digest})
		case filemode.Symlink:
			n.mode = modeLink
		}
		if same := working.child(entry.Name); same != nil && same.mode == n.mode && same.digest == n.digest {
			n = same
		}
		children[entry.Name] = n
	}
	return newFolder(children), nil
}

func (c *Checkout) blob(hash plumbing.Hash) ([]byte, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	blob, err := c.storage.EncodedObject(plumbing.BlobObject, hash)
	switch {
	case errors.Is(err, plumbing.ErrObjectNotFound):
		return nil, errPartial
	case err != nil:
		return nil, err
	case blob.Size() > source.MaxFileSize:
		return nil, errTooLarge
	}
	content, err := blob.Reader()
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(content)
}
