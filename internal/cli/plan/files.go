package plan

import (
	"bytes"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/oars-cd/oars/internal/manifests/checkout"
	"github.com/oars-cd/oars/internal/manifests/render/manifest"
	"github.com/oars-cd/oars/internal/manifests/source"
)

// files is a tree with what has been learnt of it.
type files struct {
	source.Tree
	// scans holds a scan by path and digest, and so can serve several trees.
	scans *sync.Map
}

// scan is what a file, or all in a folder, says that bears on a plan.
type scan struct {
	// defines says that it may hold one of the kinds that make up a fleet, and definesApps that it is no setting.
	defines, definesApps bool
	// opaque says that it brings in content which the scan has not seen, and unbounded that it may read any file.
	opaque, unbounded bool
	// paths are those that it may read outside its folder, and urls those that it fetches.
	paths, urls []string
}

func (s *scan) add(other scan) {
	s.defines, s.opaque, s.unbounded = s.defines || other.defines, s.opaque || other.opaque, s.unbounded || other.unbounded
	s.definesApps = s.definesApps || other.definesApps
	s.paths, s.urls = append(s.paths, other.paths...), append(s.urls, other.urls...)
}

var (
	kustomizations = []string{"kustomization.yaml", "kustomization.yml", "Kustomization"}
	// toolFiles name other files.
	toolFiles   = append([]string{"Chart.yaml", "requirements.yaml"}, kustomizations...)
	fleetKind   = regexp.MustCompile(`kind\W+(Application|ApplicationSet|AppProject|RolloutPolicy)\b`)
	settingsMap = regexp.MustCompile(`name["']?\s*:\s*["']?argocd-(cm|cmd-params-cm)\b`)
	// appsChart matches a use of Argo's chart that makes Applications of its values.
	appsChart = regexp.MustCompile(`name["']?\s*:\s*["']?argocd-apps["']?\s*(?:[,}#]|(?m:$))`)
	// namesFiles matches an .argocd-source file that does more than set parameters or images.
	namesFiles = regexp.MustCompile(`valueFiles|path|components|libs|plugin`)
)

// scan takes a path with no links in it.
func (f files) scan(name string) (s scan) {
	entry, err := f.Lstat(name)
	if err != nil {
		return s
	}
	key := fmt.Sprint(name, entry.Mode, entry.Digest)
	if known, ok := f.scans.Load(key); ok {
		return known.(scan)
	}
	if entry.Mode.IsDir() {
		entries, _ := f.ReadDir(name) // A submodule that is not checked out has none. Its digest stands for them.
		for _, child := range entries {
			s.add(f.scan(path.Join(name, child.Name)))
		}
		slices.Sort(s.paths)
		s.paths = slices.Compact(s.paths)
	} else {
		s = f.scanFile(name, entry.Mode)
	}
	f.scans.Store(key, s)
	return s
}

func (f files) scanFile(name string, mode fs.FileMode) (s scan) {
	base, ext := path.Base(name), strings.ToLower(path.Ext(name))
	isTool, isOverride := slices.Contains(toolFiles, base), strings.HasPrefix(base, ".argocd-source")
	if mode.IsRegular() && !isTool && !slices.Contains([]string{".yaml", ".yml", ".json", ".tpl", ".jsonnet", ".libsonnet"}, ext) {
		return scan{opaque: ext == ".tgz"}
	}
	data, err := f.ReadFile(name)
	if !mode.IsRegular() {
		return scan{paths: []string{path.Join(path.Dir(name), string(data))}, unbounded: err != nil || isTool || isOverride}
	}
	if text, err := manifest.Text(name, data); err == nil {
		data = text
	}
	has := func(text string) bool { return bytes.Contains(data, []byte(text)) }
	s.defines = (has("argoproj.io/v1") || has("oars-cd.github.io/")) && fleetKind.Match(data) ||
		has("argoproj.io/secret-type") || has("argocd-c") && settingsMap.Match(data)
	s.definesApps = s.defines && has(kindApplication)
	if isTool && appsChart.Match(data) {
		s.defines, s.definesApps = true, true
	}
	// The paths in the configuration of a built-in Kustomize plugin start at whichever kustomization uses it.
	s.unbounded = err != nil || strings.HasSuffix(ext, "sonnet") || isOverride && namesFiles.Match(data) || has("builtin") && has("../")
	if isTool {
		var document yaml.Node
		s.unbounded = s.unbounded || yaml.Unmarshal(data, &document) != nil
		s.addReferences(path.Dir(name), "", &document)
	}
	return s
}

var fetchingKeys = []string{"repository", "repo", "resources", "bases", "components", "crds", "path", "valuesFile"}

// addReferences takes every string that could be a path for one, so that it needs no list of a tool's fields.
func (s *scan) addReferences(dir, key string, node *yaml.Node) {
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode {
			key = node.Content[i&^1].Value
		}
		s.addReferences(dir, key, child)
	}
	text := strings.TrimPrefix(node.Value, "file://")
	if host, _, _ := strings.Cut(text, "/"); slices.Contains(fetchingKeys, key) &&
		(strings.Contains(text, "://") || strings.Contains(host, "@") || strings.HasSuffix(host, ".com")) {
		s.urls, s.opaque = append(s.urls, text), true
		return
	}
	_, afterKey, _ := strings.Cut(text, "=")
	for _, name := range []string{text, afterKey} {
		if strings.Contains(name, "..") || path.IsAbs(name) {
			s.paths = append(s.paths, from(dir, name))
		}
	}
}

// from returns the path that a name means in a folder. A leading slash is the repository's root.
func from(dir, name string) string {
	if path.IsAbs(name) {
		dir = "."
	}
	return path.Join(dir, name)
}

// resolve follows the links in a path. It returns the last entry that it got to, even if the path goes on
// from there, and no entry for a path that does not exist or leaves the tree.
func (f files) resolve(name string) (resolved string, _ source.Entry) {
	const maxLinks = 40
	resolved, links := ".", 0
	for rest := strings.Split(name, "/"); len(rest) > 0; {
		next := path.Join(resolved, rest[0])
		entry, err := f.Lstat(next)
		switch rest = rest[1:]; {
		case isMissing(err), links > maxLinks:
			return next, source.Entry{}
		case err != nil:
			rest = nil
		case entry.Mode&fs.ModeSymlink == 0:
			resolved = next
		default:
			target, err := f.ReadFile(next)
			if err != nil || path.IsAbs(string(target)) {
				return next, entry
			}
			rest, links = append(strings.Split(string(target), "/"), rest...), links+1
		}
	}
	entry, _ := f.Lstat(resolved) // It has been found above.
	return resolved, entry
}

// walk visits all below a folder, in order of name. It stays out of a checkout's submodules, which are other repositories.
func walk(tree source.Tree, dir string, visit func(name string, entry source.Entry)) error {
	if local, ok := tree.(*checkout.Tree); ok && local.IsSubmodule(dir) {
		return nil
	}
	entries, err := tree.ReadDir(dir)
	for _, entry := range entries {
		name := path.Join(dir, entry.Name)
		if visit(name, entry); entry.Mode.IsDir() {
			if failed := walk(tree, name, visit); err == nil {
				err = failed
			}
		}
	}
	return err
}

// repository is a tree as a git generator reads it.
type repository struct {
	files
	paths func() ([2][]string, error)
}

func newRepository(tree source.Tree) *repository {
	return &repository{files{Tree: tree}, sync.OnceValues(func() (lists [2][]string, _ error) {
		err := walk(tree, ".", func(name string, entry source.Entry) {
			if entry.Mode.IsDir() {
				lists[0] = append(lists[0], name)
			} else {
				lists[1] = append(lists[1], name)
			}
		})
		slices.Sort(lists[1])
		return lists, err
	})}
}

func (r *repository) Paths() (folders, files []string, _ error) {
	lists, err := r.paths()
	return lists[0], lists[1], err
}

func (r *repository) ReadFile(name string) ([]byte, error) {
	resolved, entry := r.resolve(name)
	if entry.Digest == "" || !entry.Mode.IsRegular() {
		return nil, fmt.Errorf("%s does not lead to a file in the repository", name)
	}
	data, err := r.Tree.ReadFile(resolved)
	if err != nil {
		return nil, err
	}
	return manifest.Text(name, data)
}
