package checkout

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/gitignore"

	"github.com/oars-cd/oars/internal/manifests/render/manifest"
	"github.com/oars-cd/oars/internal/manifests/source"
)

// readWorkingFolder returns what `git add --all` would leave to be committed.
func (c *Checkout) readWorkingFolder(excluded []byte) (*Tree, error) {
	head, err := c.Resolve("HEAD")
	if err != nil {
		return nil, err
	}
	committed, err := c.Tree(head)
	if err != nil {
		return nil, err
	}
	clear(c.trees) // Those that are read from now on share the working files.
	root, err := c.walk(nil, committed.root, patterns(excluded, nil))
	return &Tree{root}, err
}

func patterns(text []byte, folder []string) (all []gitignore.Pattern) {
	for line := range strings.Lines(strings.TrimPrefix(string(text), "\ufeff")) {
		if line = strings.TrimRight(line, "\r\n"); strings.TrimSpace(line) != "" && line[0] != '#' {
			all = append(all, gitignore.ParsePattern(line, folder))
		}
	}
	return all
}

// walk reads one folder. committed is the same folder in HEAD, or nil.
func (c *Checkout) walk(steps []string, committed *node, ignored []gitignore.Pattern) (*node, error) {
	folder := path.Join(append([]string{"."}, steps...)...)
	entries, err := fs.ReadDir(c.root.FS(), folder)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == ".gitignore" && e.Type().IsRegular() }) {
		text, err := c.root.ReadFile(path.Join(folder, ".gitignore"))
		if err != nil {
			return nil, err
		}
		ignored = slices.Concat(ignored, patterns(text, steps))
	}
	children := map[string]*node{}
	for _, entry := range entries {
		name, at := entry.Name(), append(slices.Clip(steps), entry.Name())
		known := committed.child(name)
		var n *node
		switch {
		case name == ".git" && len(steps) > 0 && committed == nil:
			return newFolder(nil), nil // Another checkout lies here.
		case name == ".git", known == nil && gitignore.NewMatcher(ignored).Match(at, entry.IsDir()):
		case entry.IsDir() && known.isAbsent():
			n = cmp.Or(c.openSubmodule(path.Join(at...)), known)
		case entry.IsDir():
			if n, err = c.walk(at, known, ignored); err == nil && len(n.children) == 0 {
				n = nil
			}
		case entry.Type().IsRegular():
			n, err = c.file(path.Join(at...), known)
		case entry.Type()&fs.ModeSymlink != 0:
			var target string
			target, err = c.root.Readlink(path.Join(at...))
			n = &node{mode: modeLink, digest: blobDigest([]byte(target)), read: func() ([]byte, error) { return []byte(target), nil }}
		}
		if err != nil {
			return nil, err
		}
		if n != nil {
			children[name] = n
		}
	}
	return newFolder(children), nil
}

var crlf = []byte("\r\n")

// file undoes what checking out may have done to a file: its line ends, Git LFS, or a link made plain.
// committed is the file in HEAD, or nil.
func (c *Checkout) file(name string, committed *node) (*node, error) {
	read := func() ([]byte, error) {
		if info, err := c.root.Lstat(name); err == nil && info.Size() > source.MaxFileSize {
			return nil, errTooLarge
		}
		return c.root.ReadFile(name)
	}
	content, err := read()
	if errors.Is(err, errTooLarge) && committed != nil {
		return committed, nil // No render can depend on it.
	} else if err != nil && !errors.Is(err, errTooLarge) {
		return nil, err
	}
	n := &node{mode: modeFile, digest: blobDigest(content), read: read}
	if len(content) <= maxKept {
		n.read = readOnce(read)
	}
	var before []byte
	if committed != nil && committed.digest == n.digest {
		n.mode = committed.mode
		return n, nil
	} else if committed != nil && committed.mode.IsRegular() {
		if before, err = committed.read(); err != nil {
			return nil, fmt.Errorf("%s in HEAD: %w", name, err)
		}
	}
	if manifest.PointerID(before) == fmt.Sprintf("%x", sha256.Sum256(content)) {
		return committed, nil
	}
	if bytes.Contains(content, crlf) && !bytes.Contains(before, crlf) && !bytes.Contains(content, []byte{0}) {
		content = bytes.ReplaceAll(content, crlf, []byte("\n"))
		n.digest, n.read = blobDigest(content), func() ([]byte, error) { return slices.Clone(content), nil }
	}
	return n, nil
}

// maxKept is the size up to which a file stays in memory once it has been asked for. Every Application of a fleet
// can read one chart or base, and opening a file within a root takes a system call for each step of its path.
const maxKept = 32 << 10

func readOnce(read func() ([]byte, error)) func() ([]byte, error) {
	once := sync.OnceValues(read)
	return func() ([]byte, error) {
		content, err := once()
		return slices.Clone(content), err
	}
}

func blobDigest(content []byte) string {
	return plumbing.ComputeHash(plumbing.BlobObject, content).String()
}
