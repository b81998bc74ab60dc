package plan

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/manifests/checkout"
	"github.com/oars-cd/oars/internal/manifests/render"
)

// reach is all of the checkout that a render can read. In doubt it holds too much.
type reach struct {
	scan
	// digest changes whenever any of that does.
	digest string
}

// reachOf follows some paths to all that they refer to.
func (f files) reachOf(paths []string, unbounded bool) (r reach) {
	var digests []string
	seen := map[string]bool{}
	for paths = slices.Clone(paths); len(paths) > 0; paths = paths[1:] {
		if seen[paths[0]] {
			continue
		}
		seen[paths[0]] = true
		resolved, entry := f.resolve(paths[0])
		found := f.scan(resolved)
		// A path in a linked folder can start at the link or at its target.
		unbounded = unbounded || found.unbounded || resolved != paths[0] && entry.Mode.IsDir() && len(found.paths) > 0
		r.add(found)
		paths, digests = append(paths, found.paths...), append(digests, resolved, entry.Digest)
	}
	if r.unbounded = unbounded; unbounded {
		digests = append(digests, f.digest())
	}
	r.digest = digestOf(digests)
	return r
}

// digest stands for the whole tree.
func (f files) digest() string {
	_, root := f.resolve(".")
	return root.Digest
}

// reach returns what an Application can read through those of its sources that local picks.
func (s *side) reach(app *api.Application, local func(api.Source) bool) reach {
	var paths []string
	sources, unbounded, opaque := app.Spec.AllSources(), false, false
	types := render.StoredTypes(&app.Status, sources)
	for i, src := range sources {
		dir := fixedPart(src.Path)
		for _, name := range namedFiles(src) {
			ref, rest, _ := strings.Cut(name, "/")
			if j := slices.IndexFunc(sources, func(other api.Source) bool { return "$"+other.Ref == ref }); j >= 0 {
				if local(sources[j]) {
					paths = append(paths, fixedPart(rest))
				}
			} else if local(src) && !strings.Contains(name, "://") {
				paths = append(paths, fixedPart(from(src.Path, name)))
				resolved, _ := s.resolve(dir)
				unbounded = unbounded || (resolved != dir || strings.Contains(name, "$")) && strings.Contains(name, "..") || strings.HasPrefix(name, "$")
			}
		}
		if local(src) && (src.Path != "" || src.Ref == "") {
			paths = append(paths, dir)
		}
		if local(src) && (src.Plugin != nil || types[i] == api.SourcePlugin) {
			declared := pluginPaths(app, src)
			paths, opaque, unbounded = append(paths, declared...), true, unbounded || len(declared) == 0
		}
	}
	r := s.reachOf(paths, unbounded)
	r.opaque = r.opaque || opaque
	if s.fetchesOwn(r) {
		r.digest += s.digest()
	}
	return r
}

// pluginPaths returns the paths that an Application says its plugin reads. Without any, it can read every file.
func pluginPaths(app *api.Application, src api.Source) (paths []string) {
	for name := range strings.SplitSeq(app.Annotations[render.AnnotationGeneratePaths], ";") {
		if name = strings.TrimSpace(name); name != "" {
			paths = append(paths, fixedPart(from(src.Path, name)))
		}
	}
	return paths
}

// fetchesOwn reports whether a kustomization names this very repository by a URL that the change will reach.
func (p *planner) fetchesOwn(r reach) bool {
	return slices.ContainsFunc(r.urls, func(url string) bool {
		address, query, _ := strings.Cut(url, "?")
		_, ref, _ := strings.Cut(query, "ref=")
		ref, _, _ = strings.Cut(ref, "&")
		return slices.Contains(p.branches, api.Source{TargetRevision: ref}.FollowedRef()) &&
			slices.ContainsFunc(p.addresses, func(own checkout.Address) bool { return own.Holds(checkout.ParseAddress(address)) })
	})
}

// namedFiles lists the paths in a source's options.
func namedFiles(s api.Source) (names []string) {
	if s.Helm != nil {
		names = append(names, s.Helm.ValueFiles...)
		for _, parameter := range s.Helm.FileParameters {
			names = append(names, parameter.Path)
		}
	}
	if s.Kustomize != nil {
		names = append(names, s.Kustomize.Components...)
		for _, patch := range s.Kustomize.Patches {
			names = append(names, patch.Path)
		}
	}
	return names
}

// fixedPart returns the folder above the first pattern, variable or placeholder in a path, or else the path.
func fixedPart(name string) string {
	if at := strings.IndexAny(name, "*?[{$"); at >= 0 {
		name = path.Dir(name[:at])
	}
	return path.Join(".", name)
}

// digestOf is for values that came from JSON.
func digestOf(parts ...any) string {
	text, _ := json.Marshal(parts)
	return fmt.Sprintf("%x", sha256.Sum256(text))
}
