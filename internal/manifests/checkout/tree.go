package checkout

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/oars-cd/oars/internal/manifests/source"
)

// ErrAbsent is in the error for content that the repository has and the checkout does not hold.
var ErrAbsent = errors.New("is not in the checkout")

// Tree is a source.Tree of a commit or of the working folder. Equal content has equal digests in both.
type Tree struct{ root *node }

type node struct {
	mode   fs.FileMode
	digest string
	// children is nil for all but a folder. An absent submodule has none either.
	children map[string]*node
	read     func() ([]byte, error)
	// submodule is the checkout of which this folder is the root, if that is not the outermost.
	submodule *Checkout
}

const (
	modeFile   fs.FileMode = 0o644
	modeFolder             = fs.ModeDir | 0o755
	modeLink               = fs.ModeSymlink | 0o777
)

func newFolder(children map[string]*node) *node {
	hash := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(children)) {
		hash.Write(fmt.Appendf(nil, "%q %d %s\n", name, children[name].mode, children[name].digest))
	}
	return &node{mode: modeFolder, digest: hex.EncodeToString(hash.Sum(nil)), children: children}
}

// isAbsent reports whether it is a submodule whose commit is not checked out here.
func (n *node) isAbsent() bool { return n != nil && n.mode.IsDir() && n.children == nil }

// child is nil if there is none, also of a nil node.
func (n *node) child(name string) *node {
	if n == nil {
		return nil
	}
	return n.children[name]
}

func (n *node) entry(name string) source.Entry {
	return source.Entry{Name: name, Mode: n.mode, Digest: n.digest}
}

func (t *Tree) find(name string) (*node, error) {
	at := t.root
	if name = path.Clean(name); name == "." {
		return at, nil
	}
	for step := range strings.SplitSeq(name, "/") {
		if at.isAbsent() {
			return nil, inSubmodule(name)
		}
		if at = at.child(step); at == nil {
			return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
		}
	}
	return at, nil
}

func inSubmodule(name string) error {
	return fmt.Errorf("%s belongs to a submodule whose commit %w: check out submodules, with their history", name, ErrAbsent)
}

// IsSubmodule reports whether a path is the root of a submodule.
func (t *Tree) IsSubmodule(name string) bool {
	found, err := t.find(name)
	return err == nil && (found.isAbsent() || found.submodule != nil)
}

// Lstat describes a file, a link or a folder.
func (t *Tree) Lstat(name string) (source.Entry, error) {
	found, err := t.find(name)
	if err != nil {
		return source.Entry{}, err
	}
	return found.entry(path.Base(name)), nil
}

// ReadDir lists a folder, sorted by name.
func (t *Tree) ReadDir(name string) (entries []source.Entry, _ error) {
	found, err := t.find(name)
	switch {
	case err != nil:
		return nil, err
	case found.isAbsent():
		return nil, inSubmodule(name)
	case !found.mode.IsDir():
		return nil, &fs.PathError{Op: "readdir", Path: name, Err: syscall.ENOTDIR}
	}
	for _, name := range slices.Sorted(maps.Keys(found.children)) {
		entries = append(entries, found.children[name].entry(name))
	}
	return entries, nil
}

// ReadFile returns the content of a file or the target of a link.
func (t *Tree) ReadFile(name string) ([]byte, error) {
	found, err := t.find(name)
	if err != nil {
		return nil, err
	}
	if found.mode.IsDir() {
		return nil, &fs.PathError{Op: "read", Path: name, Err: syscall.EISDIR}
	}
	data, err := found.read()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return data, nil
}
