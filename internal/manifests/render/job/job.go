// Package job is what a worker and a render child say to each other.
//
// A child knows only its Job. It must ask for everything else, so a render is a function of the Job
// and of the answers given, and the questions are the render's dependencies.
package job

import (
	"errors"
	"io/fs"
	"path"
	"strings"

	"github.com/oars-cd/oars/internal/api"
)

// Job is one source to render.
type Job struct {
	// Source has no targetRevision: that is a variable, asked for by the renders that use it.
	Source api.Source
	// Name is the Application's, Instance its name in tracking marks, and Namespace its destination.
	Name, Instance, Namespace string
	// Refs are the names of the sources that $name/ can address.
	Refs []string
	// Replay is set for the second render of a source, which may ask about live objects.
	Replay *Replay `json:",omitempty"`
	// Regenerated is as in generated.Live.
	Regenerated []api.Key `json:",omitempty"`
	// StandIns asks for constants in place of random values and the time.
	StandIns bool `json:",omitempty"`
	// OnlySource asks for Output.Source, and for no objects.
	OnlySource bool `json:",omitempty"`
	// Expand asks for the Applications of an ApplicationSet, in place of a source's objects.
	Expand bool `json:",omitempty"`
}

// Folder returns where the source lies in its tree. A chart's tree is the chart, whatever the path says.
func (j Job) Folder() string {
	if j.Source.Chart != "" && !strings.HasPrefix(j.Source.RepoURL, "oci://") {
		return "."
	}
	return path.Clean(j.Source.Path)
}

// Discovery is the type of an Output that says how a source is to be rendered.
const Discovery api.SourceType = "Discovery"

// Outcome is the end of a Job.
type Outcome struct {
	// Output is an Output in JSON, unless Failure is set.
	Output  []byte
	Failure string
	// Type is empty if the Job failed before its tool was known.
	Type api.SourceType
	// Passes counts the times that the tool ran.
	Passes int
}

// Output is a rendered source.
type Output struct {
	Type    api.SourceType   `json:"type"`
	Objects []map[string]any `json:"objects"`
	// Replay is set if the source is to be rendered again, with its live objects.
	Replay   *Replay   `json:"replay,omitempty"`
	Varying  []Varying `json:"varying,omitempty"`
	Problems []Problem `json:"problems,omitempty"`

	// These are for the type Discovery: the source with its override files, if it has any, and the plugin
	// that claims it, if one does.
	Source *api.Source `json:"source,omitempty"`
	Plugin string      `json:"plugin,omitempty"`
}

// TreeKind says where a tree of files comes from.
type TreeKind int

// The kinds of tree.
const (
	// Own is the source's repository.
	Own TreeKind = iota
	// Ref is the repository of another source of the Application.
	Ref
	// Chart is a chart in a Helm repository or a registry.
	Chart
	// Base is a Git repository that a kustomization names.
	Base
)

// Tree names a tree of files. The zero value is the source's own.
type Tree struct {
	Kind TreeKind `json:"k,omitempty"`
	// Address is the name of a Ref, or else a repository's URL or alias.
	Address  string `json:"a,omitempty"`
	Chart    string `json:"c,omitempty"`
	Revision string `json:"r,omitempty"`
}

// Op is a kind of question.
type Op int

// The questions. Stat, List and Read do not follow links.
const (
	Stat Op = iota
	List
	Read
	// Open makes a Tree other than the source's own available.
	Open
	// Download asks for the content of the URL in Name.
	Download
	// Variable asks for a build variable.
	Variable
	KubeVersion
	APIVersions
	// Limits is never asked by a child. A render that was stopped depends on it.
	Limits
	// Lookup asks for the live objects that Helm's lookup would find under Object, and Target for that of
	// a manifest. Each is JSON in List.
	Lookup
	Target
	// Inputs asks for a digest of all that the source has read so far.
	Inputs
	// Tool, BuildOptions and ValuesFileSchemes ask for settings: see the methods of Ask.
	Tool
	BuildOptions
	ValuesFileSchemes
	// ApplicationSet asks what is to be expanded, Clusters for the cluster Secrets, and Paths for all that is in a Tree.
	ApplicationSet
	Clusters
	Paths
)

// Question is one thing that a render needs to know.
type Question struct {
	Op     Op      `json:"o,omitempty"`
	Tree   Tree    `json:"t,omitzero"`
	Name   string  `json:"n,omitempty"`
	Object api.Key `json:"k,omitzero"`
}

// Answer holds the fields that its Question calls for.
type Answer struct {
	Mode    fs.FileMode
	Entries []Entry
	Data    []byte
	Text    string
	List    []string
	// Missing is a file that does not exist, a tool that is turned off, or a URL whose status is in Text.
	Missing bool
	// Later means that the answer needs the network. The child may ask for more, and then gives up;
	// the worker fetches it all and starts the Job again.
	Later bool
}

// Entry is one name in a folder.
type Entry struct {
	Name string
	Mode fs.FileMode
}

// Ask puts a question to the worker.
type Ask func(Question) Answer

// ErrLater ends a Job that got an Answer marked Later.
var ErrLater = errors.New("waiting for a download")
