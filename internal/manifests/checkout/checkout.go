// Package checkout reads a local Git checkout: its remotes, its commits and its files as they would be
// committed. It runs no program, and of the configuration it reads only the repository's own file.
package checkout

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/format/config"
	"github.com/go-git/go-git/v5/storage/filesystem"
	"github.com/go-git/go-git/v5/storage/filesystem/dotgit"
)

// Checkout is a working folder with its repository. It is safe for concurrent use.
type Checkout struct {
	// Files are those of the working folder, without the ignored ones.
	Files *Tree
	// URLs are those of the remotes.
	URLs []string

	root       *os.Root
	remotes    []string
	submodules []*Checkout

	mutex   sync.Mutex
	storage *filesystem.Storage
	trees   map[plumbing.Hash]*Tree
}

// Open reads the checkout whose root is dir. It must be closed.
func Open(dir string) (*Checkout, error) {
	own, common, err := gitFolders(dir)
	if err != nil {
		return nil, err
	}
	c := &Checkout{trees: map[plumbing.Hash]*Tree{}}
	if err := c.readConfig(filepath.Join(common, "config"), filepath.Join(own, "config.worktree")); err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	if c.root, err = os.OpenRoot(dir); err != nil {
		return nil, err
	}
	c.storage = filesystem.NewStorageWithOptions(dotgit.NewRepositoryFilesystem(osfs.New(own), osfs.New(common)), cache.NewObjectLRUDefault(),
		filesystem.Options{KeepDescriptors: true, AlternatesFS: osfs.New("/")})
	excluded, _ := os.ReadFile(filepath.Join(common, "info", "exclude")) // There may be none.
	if c.Files, err = c.readWorkingFolder(excluded); err != nil {
		c.Close()
		return nil, fmt.Errorf("reading %s: %w", dir, err)
	}
	return c, nil
}

// Close lets go of the files. The Trees cannot be read afterwards.
func (c *Checkout) Close() {
	for _, submodule := range c.submodules {
		submodule.Close()
	}
	_ = c.storage.Close()
	_ = c.root.Close()
}

// gitFolders returns the folder with the checkout's HEAD, and the one with the objects. They differ in a
// linked worktree.
func gitFolders(dir string) (own, common string, _ error) {
	own = filepath.Join(dir, ".git")
	info, err := os.Stat(own)
	if err != nil {
		return "", "", fmt.Errorf("%s is not the root of a Git checkout: %w", dir, err)
	}
	if !info.IsDir() {
		if own, err = followPointer(own, "gitdir:"); err != nil {
			return "", "", err
		}
	}
	if common, err = followPointer(filepath.Join(own, "commondir"), ""); errors.Is(err, os.ErrNotExist) {
		return own, own, nil
	}
	return own, common, err
}

func followPointer(file, prefix string) (string, error) {
	text, err := os.ReadFile(file)
	target := strings.TrimSpace(strings.TrimPrefix(string(text), prefix))
	if !filepath.IsAbs(target) {
		target = filepath.Join(filepath.Dir(file), target)
	}
	return target, err
}

func (c *Checkout) readConfig(shared, ofWorktree string) error {
	text, err := os.ReadFile(shared)
	if err != nil {
		return err
	}
	more, _ := os.ReadFile(ofWorktree) // There may be none.
	settings := config.New()
	if err := config.NewDecoder(strings.NewReader(string(text) + "\n" + string(more))).Decode(settings); err != nil {
		return errors.New("its Git configuration cannot be parsed") // The cause can quote a token.
	}
	switch extensions := settings.Section("extensions"); {
	case settings.Section("core").Option("sparseCheckout") == "true":
		return errors.New("it is a sparse checkout, whose missing files would look deleted: run `git sparse-checkout disable`")
	case extensions.Option("objectFormat") == "sha256", extensions.Option("refStorage") == "reftable":
		return errors.New("it uses SHA-256 or reftable, which cannot be read here")
	}
	for _, remote := range settings.Section("remote").Subsections {
		c.remotes, c.URLs = append(c.remotes, remote.Name), append(c.URLs, remote.OptionAll("url")...)
	}
	return nil
}
