package appset

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"sigs.k8s.io/yaml"

	"github.com/oars-cd/oars/internal/config/redact"
)

type pathRule struct {
	Path    string
	Exclude bool
}

func (e *expansion) git(g generator) (sets []params, err error) {
	if len(g.Directories)+len(g.Files) == 0 {
		return nil, errors.New("a git generator needs directories or files")
	}
	if len(g.Directories) > 0 {
		for _, folder := range matching(e.paths(g, true), g.Directories, matchesFolder) {
			sets = append(sets, e.pathParams(g.PathParamPrefix, folder, ""))
		}
	} else if sets, err = e.fileParams(g, matching(e.paths(g, false), g.Files, e.matchesFile)); err != nil {
		return nil, err
	}
	for _, p := range sets {
		if err := e.addValues(p, g.Values); err != nil {
			return nil, err
		}
	}
	return sets, nil
}

// matching returns the names that a rule includes and none excludes, whatever the order of the rules.
func matching(names []string, rules []pathRule, matches func(pattern, name string) bool) (found []string) {
	for _, name := range names {
		ruled := func(exclude bool) bool {
			return slices.ContainsFunc(rules, func(r pathRule) bool { return r.Exclude == exclude && matches(r.Path, name) })
		}
		if ruled(false) && !ruled(true) {
			found = append(found, name)
		}
	}
	return found
}

// matchesFolder passes over hidden folders. A malformed pattern matches nothing.
func matchesFolder(pattern, name string) bool {
	matched, _ := path.Match(pattern, name)
	return matched && !strings.Contains("/"+name, "/.")
}

// matchesFile takes a pattern as git ls-files does: a wildcard also matches slashes, and a folder all that is in it.
func (e *expansion) matchesFile(pattern, name string) bool {
	pattern = path.Clean(pattern)
	if e.newGlobbing {
		return doublestar.MatchUnvalidated(pattern, name)
	}
	const slash = "\x00"
	matched, _ := path.Match(strings.NewReplacer("/", slash, "[!", "[^").Replace(pattern), strings.ReplaceAll(name, "/", slash))
	return matched || pattern == "." || strings.HasPrefix(name+"/", pattern+"/")
}

// fileParams gives one set for a file that holds a map, and one for each item of a file that holds a list.
func (e *expansion) fileParams(g generator, files []string) (sets []params, _ error) {
	for _, file := range files {
		data := e.readFile(g, file)
		items := make([]params, 1)
		if yaml.Unmarshal(data, &items[0]) != nil {
			items = nil
			if err := yaml.Unmarshal(data, &items); err != nil {
				var values redact.Values
				values.AddFile(file, data)
				return nil, fmt.Errorf("%s is neither a map nor a list of maps: %w", file, values.Error(err))
			}
		}
		for _, item := range items {
			p := params{}
			if maps.Copy(p, item); !e.goSyntax {
				p = flatten(p)
			}
			maps.Copy(p, e.pathParams(g.PathParamPrefix, path.Dir(file), path.Base(file)))
			sets = append(sets, p)
		}
	}
	return sets, nil
}

// pathParams describes a folder, and a file in it unless that is empty.
func (e *expansion) pathParams(prefix, folder, file string) params {
	parts := params{"basename": path.Base(folder), "basenameNormalized": normalize(path.Base(folder))}
	if file != "" {
		parts["filename"], parts["filenameNormalized"] = file, normalize(file)
	}
	segments := strings.Split(folder, "/")
	if e.goSyntax {
		if parts["path"], parts["segments"] = folder, segments; prefix != "" {
			return params{prefix: params{"path": parts}}
		}
		return params{"path": parts}
	}
	name := strings.TrimPrefix(prefix+".path", ".")
	p := flatten(params{name: parts})
	p[name] = folder
	for i, segment := range segments {
		p[fmt.Sprintf("%s[%d]", name, i)] = segment
	}
	return p
}
