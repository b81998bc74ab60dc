package plugin

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/oars-cd/oars/internal/manifests/source"
	"github.com/oars-cd/oars/internal/manifests/source/gitdir"
)

const (
	keptArchives = 8
	// Git can make a small repository unfold without end.
	maxArchiveSize    = 1 << 30
	maxArchiveEntries = 1_000_000
)

var errTooLarge = fmt.Errorf("they are more than %d, or larger than %d MiB: leave some out with --plugin-tar-exclude, which also takes .git",
	maxArchiveEntries, maxArchiveSize>>20)

// neededByGit holds paths without which a .git folder is of no use. An exclusion of one leaves out all such folders.
var neededByGit = []string{".git", ".git/HEAD", ".git/objects", ".git/objects/pack"}

// archive is a gzipped tar file that has no name, so that it goes with its last reader or with the process.
type archive struct {
	file   *os.File
	size   int64
	sha256 string
}

// archives keeps the latest few, since the Applications of a repository all send the same.
type archives struct {
	exclusions []string
	latest     *lru.Cache[string, func() (*archive, error)]
}

func newArchives(exclusions []string) *archives {
	latest, _ := lru.New[string, func() (*archive, error)](keptArchives) // It fails only for a size below one.
	return &archives{exclusions, latest}
}

// get returns the archive of a folder.
func (a *archives) get(ctx context.Context, src Source, root string) (*archive, error) {
	folder, err := source.Await(ctx, func() (source.Entry, error) { return src.Tree.Lstat(root) })
	if err != nil {
		return nil, err
	}
	p := packer{tree: src.Tree, root: root, exclusions: a.exclusions}
	var refs string
	if clone, ok := src.Tree.(source.Clone); ok && !slices.ContainsFunc(neededByGit, p.excludes) {
		if refs, err = clone.RefsDigest(ctx, src.NotBefore); err != nil {
			return nil, err
		}
		p.clone = clone
	}
	key := fmt.Sprintf("%q %q %q %q", src.TreeID, root, folder.Digest, refs)
	once := sync.OnceValues(func() (*archive, error) { return p.pack(ctx) })
	if earlier, ok, _ := a.latest.PeekOrAdd(key, once); ok {
		once = earlier
	}
	packed, err := once()
	// Each Application of the repository would otherwise copy its whole history to learn that.
	if err != nil && !errors.Is(err, errTooLarge) {
		a.latest.Remove(key)
	}
	return packed, err
}

func (p *packer) pack(ctx context.Context) (*archive, error) {
	file, err := os.CreateTemp("", "oars-plugin-")
	if err != nil {
		return nil, &source.Unavailable{Err: err}
	}
	_ = os.Remove(file.Name()) // A system that cannot remove an open file is left with it.
	hash := sha256.New()
	buffered := bufio.NewWriter(io.MultiWriter(file, hash))
	zipped, _ := gzip.NewWriterLevel(buffered, gzip.BestSpeed) // The level is valid.
	p.out = tar.NewWriter(zipped)
	if err := p.addFolder(ctx, p.root); err != nil {
		_ = file.Close()
		return nil, err
	}
	err = errors.Join(p.out.Close(), zipped.Close(), buffered.Flush())
	size, seekErr := file.Seek(0, io.SeekCurrent)
	if err = errors.Join(err, seekErr); err != nil {
		_ = file.Close()
		return nil, &source.Unavailable{Err: err}
	}
	return &archive{file: file, size: size, sha256: hex.EncodeToString(hash.Sum(nil))}, nil
}

// packer writes the files under root. It waits for submodules and Git LFS.
type packer struct {
	tree source.Tree
	// clone is the same tree, or nil if it is sent with no .git folders.
	clone          source.Clone
	root           string
	exclusions     []string
	out            *tar.Writer
	entries, bytes int64
}

func (p *packer) addFolder(ctx context.Context, folder string) error {
	entries, err := source.Await(ctx, func() ([]source.Entry, error) { return p.tree.ReadDir(folder) })
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := path.Join(folder, entry.Name)
		if p.excludes(relative(p.root, name)) {
			continue
		}
		if err := p.add(ctx, name, entry); err != nil {
			return err
		}
	}
	if p.clone == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	return p.clone.GitFolder(ctx, folder, func(file gitdir.File) error {
		name := path.Join(relative(p.root, folder), ".git", file.Name)
		for part := name; part != "."; part = path.Dir(part) {
			if p.excludes(part) {
				return nil
			}
		}
		return p.write(&tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644, Size: file.Content.Size()}, file.Content)
	})
}

func (p *packer) excludes(name string) bool {
	return slices.ContainsFunc(p.exclusions, func(pattern string) bool {
		matches, _ := path.Match(pattern, name) // The options were checked.
		return matches
	})
}

func (p *packer) add(ctx context.Context, name string, entry source.Entry) error {
	header := &tar.Header{Name: relative(p.root, name), Mode: 0o755}
	if entry.Mode.IsDir() {
		header.Typeflag = tar.TypeDir
		if err := p.write(header, nil); err != nil {
			return err
		}
		return p.addFolder(ctx, name)
	}
	content, err := source.Await(ctx, func() ([]byte, error) { return p.tree.ReadFile(name) })
	if err != nil {
		return err
	}
	if entry.Mode.Type() == fs.ModeSymlink {
		header.Typeflag, header.Linkname = tar.TypeSymlink, string(content)
		if path.IsAbs(header.Linkname) || !fs.ValidPath(path.Join(path.Dir(header.Name), header.Linkname)) {
			return fmt.Errorf("the link %s leads out of them", name)
		}
		return p.write(header, nil)
	}
	if header.Typeflag, header.Size = tar.TypeReg, int64(len(content)); !entry.Executable {
		header.Mode = 0o644
	}
	return p.write(header, bytes.NewReader(content))
}

func (p *packer) write(header *tar.Header, content io.Reader) error {
	if p.entries, p.bytes = p.entries+1, p.bytes+header.Size; p.entries > maxArchiveEntries || p.bytes > maxArchiveSize {
		return fmt.Errorf("with %s %w", header.Name, errTooLarge)
	}
	err := p.out.WriteHeader(header)
	if err == nil && header.Size > 0 {
		_, err = io.Copy(p.out, content)
	}
	if err != nil {
		return &source.Unavailable{Err: err}
	}
	return nil
}

// relative returns a path as it is seen from a folder that holds it.
func relative(root, name string) string {
	switch root {
	case name:
		return "."
	case ".":
		return name
	}
	return strings.TrimPrefix(name, root+"/")
}

// commonFolder returns the deepest folder that holds a source's folder and each of its
// manifest-generate-paths. With none of those it is the whole repository.
func commonFolder(folder, generatePaths string) string {
	paths := strings.FieldsFunc(generatePaths, func(r rune) bool { return r == ';' })
	if len(paths) == 0 {
		return "."
	}
	common := folder
	for _, other := range paths {
		if other = strings.TrimSpace(other); !path.IsAbs(other) {
			other = path.Join("/", folder, other)
		}
		for common != "." && !strings.HasPrefix(path.Clean(other)+"/", "/"+common+"/") {
			common = path.Dir(common)
		}
	}
	return common
}
