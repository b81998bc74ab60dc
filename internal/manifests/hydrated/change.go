// Package hydrated reads and writes a branch of hydrated manifests, laid out as Argo CD's source hydrator
// lays it out:
//
//	.gitattributes
//	hydrator.metadata        the dry commit that last changed any path
//	PATH/manifest.yaml       the objects of one Application
//	PATH/hydrator.metadata   the dry commit that last changed them, and the commands that make them
//	PATH/README.md
//
// A note on the branch's tip, in refs/notes/hydrator.metadata, names the latest dry commit that is
// hydrated, whether or not that changed anything. Nothing is ever deleted, and no push is forced.
package hydrated

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path"
	"time"

	"github.com/go-git/go-git/v5/plumbing/filemode"
	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/redact"
	"github.com/oars-cd/oars/internal/config/settings"
	"github.com/oars-cd/oars/internal/manifests/source/gitedit"
)

const metadataFile = "hydrator.metadata"

// Change is the objects of one dry commit.
type Change struct {
	Dry   DryCommit
	Paths []Path
	Texts settings.Hydrator
	// Depth is that of the dry commit, from Branch.Depth.
	Depth int
}

// Path is the folder of one Application.
type Path struct {
	// Name is clean, and below the root.
	Name     string
	Objects  []*unstructured.Unstructured
	Commands []string
}

// metadata is a metadataFile, and what the templates are given.
type metadata struct {
	RepoURL    string      `json:"repoURL,omitempty"`
	DrySHA     string      `json:"drySha,omitempty"`
	Commands   []string    `json:"commands,omitempty"`
	Author     string      `json:"author,omitempty"`
	Date       string      `json:"date,omitempty"`
	Subject    string      `json:"subject,omitempty"`
	Body       string      `json:"body,omitempty"`
	References []reference `json:"references,omitempty"`
	// Depth is left out where it is 1, so that the file is then Argo CD's.
	Depth int `json:"oarsDepth,omitempty"`
}

type reference struct {
	Commit *Related `json:"commit,omitempty"`
}

func (c DryCommit) metadata(repoURL string) metadata {
	subject, body := splitMessage(c.Message)
	m := metadata{RepoURL: redact.URL(repoURL), DrySHA: c.SHA, Author: c.Author, Date: c.Date.UTC().Format(time.RFC3339), Subject: subject, Body: body}
	if c.Related != nil {
		m.References = []reference{{c.Related}}
	}
	return m
}

func (m metadata) encode() []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(m) // It holds only strings.
	return text.Bytes()
}

func (p Path) manifest() ([]byte, error) {
	var text bytes.Buffer
	if len(p.Objects) == 0 {
		return nil, nil
	}
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	for _, object := range p.Objects {
		if err := encoder.Encode(object.Object); err != nil {
			return nil, fmt.Errorf("writing %s as YAML: %w", api.KeyOf(object).Describe(), err)
		}
	}
	err := encoder.Close()
	return text.Bytes(), err
}

// write puts the change into a draft of the repository at a URL, unless no manifest would differ.
func (c Change) write(draft *gitedit.Draft, repoURL string) (changed bool, _ error) {
	files := map[string][]byte{}
	for _, p := range c.Paths {
		manifest, err := p.manifest()
		if err != nil {
			return false, err
		}
		// Argo CD makes this one file executable.
		differs, err := draft.Write(path.Join(p.Name, api.HydratedFile), manifest, filemode.Executable)
		if err != nil {
			return false, err
		}
		if !differs {
			continue
		}
		about := metadata{RepoURL: redact.URL(repoURL), DrySHA: c.Dry.SHA, Commands: p.Commands}
		readme, err := execute(readmeKey, c.ReadmeTemplate(), about)
		if err != nil {
			return false, err
		}
		files[path.Join(p.Name, metadataFile)], files[path.Join(p.Name, "README.md")] = about.encode(), []byte(readme)
	}
	if len(files) == 0 {
		return false, nil
	}
	root := c.Dry.metadata(repoURL)
	if c.Depth > 0 {
		root.Depth = c.Depth + 1
	}
	attributes, _, err := draft.Read(attributesFile)
	if err != nil {
		return false, err
	}
	files[metadataFile], files[attributesFile] = root.encode(), withGenerated(attributes)
	for name, content := range files {
		if _, err := draft.Write(name, content, filemode.Regular); err != nil {
			return false, err
		}
	}
	return true, nil
}
