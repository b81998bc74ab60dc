// Package gitdir writes the .git folder of a clone, for a program that runs git among a commit's files.
package gitdir

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/config"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
	"github.com/go-git/go-git/v5/plumbing/format/index"

	"github.com/oars-cd/oars/internal/manifests/source/gitwire"
)

// Clone is a repository after git fetch --tags and the checkout of a commit.
type Clone struct {
	URL  string
	Head plumbing.Hash
	// Refs are the server's branches and tags.
	Refs []gitwire.Ref
	// Files are those of Head.
	Files []*index.Entry
	// Pack and PackIndex come from WritePack.
	Pack      *io.SectionReader
	PackIndex *idxfile.MemoryIndex
}

// File is a file under .git. Its folders are implied.
type File struct {
	Name    string
	Content *io.SectionReader
}

// Folder returns the files of the clone's .git folder.
func (c Clone) Folder() ([]File, error) {
	settings := config.New().
		AddOption("core", config.NoSubsection, "bare", "false").
		AddOption("remote", "origin", "url", c.URL).
		AddOption("remote", "origin", "fetch", "+refs/heads/*:refs/remotes/origin/*")
	var settingsFile, indexFile, packIndexFile bytes.Buffer
	_, err := idxfile.NewEncoder(&packIndexFile).Encode(c.PackIndex)
	err = errors.Join(err, config.NewEncoder(&settingsFile).Encode(settings), index.NewEncoder(&indexFile).Encode(&index.Index{Version: 2, Entries: c.Files}))
	pack := "objects/pack/pack-" + plumbing.Hash(c.PackIndex.PackfileChecksum).String()
	return []File{
		fileOf("HEAD", []byte(c.Head.String()+"\n")),
		fileOf("config", settingsFile.Bytes()),
		fileOf("index", indexFile.Bytes()),
		fileOf("packed-refs", c.packedRefs()),
		// Git wants this folder, and passes over a file with such a name.
		fileOf("refs/.keep", nil),
		fileOf(pack+".idx", packIndexFile.Bytes()),
		{pack + ".pack", c.Pack},
	}, err
}

func fileOf(name string, content []byte) File {
	return File{name, io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content)))}
}

// packedRefs has no header, so Git sorts the refs and peels the tags itself.
func (c Clone) packedRefs() (text []byte) {
	for _, ref := range c.Refs {
		name := ref.Name
		if branch, ok := strings.CutPrefix(name, "refs/heads/"); ok {
			name = "refs/remotes/origin/" + branch
		}
		if plumbing.ReferenceName(name).Validate() == nil {
			text = fmt.Appendf(text, "%s %s\n", cmp.Or(ref.Tag, ref.Commit), name)
		}
	}
	return text
}
