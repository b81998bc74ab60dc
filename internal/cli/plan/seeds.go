package plan

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/redact"
	"github.com/oars-cd/oars/internal/manifests/render/manifest"
	"github.com/oars-cd/oars/internal/manifests/source"
	"github.com/oars-cd/oars/internal/reconcile/rollout"
)

const defaultNamespace = "argocd"

// side is the base or the checkout.
type side struct {
	*planner
	files
	trusted bool
	seeds   []seed
	// strays holds the labels of definitions for which a seed does not count: see straysFrom.
	strays map[string]bool
	// expansions holds an expansion by the digest of its inputs, and repositories a *repository by its tree.
	expansions, repositories sync.Map
}

// seed is where the search for a fleet starts: a file, a chart or a kustomization that a person may have
// applied, or an object in the cluster. One that an Application turns out to render is superseded.
type seed struct {
	// name is the path of the file, or of the folder's Chart.yaml or kustomization.
	name     string
	isFolder bool
	objects  []*unstructured.Unstructured
	err      error
}

const inCluster = "the cluster's "

// newSide returns the base, or with that the checkout.
func (p *planner) newSide(f files, base *side) *side {
	s := &side{planner: p, files: f, trusted: base == nil, strays: map[string]bool{}}
	if p.Deployed != nil {
		for _, obj := range p.Deployed {
			s.seeds = append(s.seeds, seed{name: inCluster + api.KeyOf(obj).Describe(), objects: []*unstructured.Unstructured{obj}})
		}
		return s
	}
	// Each folder of a checkout can be listed.
	_ = walk(f.Tree, ".", func(name string, entry source.Entry) {
		switch {
		case !entry.Mode.IsRegular():
		case entry.Name == "Chart.yaml", slices.Contains(kustomizations, entry.Name):
			if f.reachOf([]string{path.Dir(name)}, false).defines {
				s.seeds = append(s.seeds, seed{name: name, isFolder: true})
			}
		case !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(name))):
		// A slip can leave a file with no sign of what it is meant to define.
		case (f.scan(name).defines || base != nil && base.scan(name).defines) && !f.inChart(name):
			s.seeds = append(s.seeds, f.readSeed(name))
		}
	})
	return s
}

// inChart reports whether a file is among a chart's templates.
func (f files) inChart(name string) bool {
	at := strings.LastIndex("/"+name, "/templates/")
	if at < 0 {
		return false
	}
	_, err := f.Lstat(name[:at] + "Chart.yaml")
	return err == nil
}

func (f files) readSeed(name string) seed {
	data, err := f.ReadFile(name)
	if err == nil {
		data, err = manifest.Text(name, data)
	}
	var objects []manifest.Object
	if err == nil {
		objects, err = manifest.ParseFound(name, data)
	}
	s := seed{name: name}
	if err != nil {
		var values redact.Values
		values.AddFile(name, data)
		s.err = values.Error(err)
	}
	for _, object := range objects {
		s.objects = append(s.objects, &unstructured.Unstructured{Object: object})
	}
	return s
}

// The kinds that make up a fleet, with Secrets and ConfigMaps.
const (
	kindApplication    = "Application"
	kindApplicationSet = "ApplicationSet"
	kindProject        = "AppProject"
)

// isDefinition reports whether an object is a part of the fleet itself.
func isDefinition(obj *unstructured.Unstructured) bool {
	switch key := api.KeyOf(obj); key.Group {
	case api.Group:
		return key.Kind == kindApplication || key.Kind == kindApplicationSet || key.Kind == kindProject
	case rollout.GroupVersion.Group:
		return key.Kind == rollout.Kind
	case "":
		return key.Kind == "Secret" && obj.GetLabels()[api.LabelSecretType] != "" ||
			key.Kind == "ConfigMap" && (key.Name == "argocd-cm" || key.Name == "argocd-cmd-params-cm")
	}
	return false
}

// likelyNamespace guesses Oars' own. Of all definitions, only Applications and their sets can be in another.
func likelyNamespace(seeds []seed) string {
	var ofSettings, ofApps string
	for _, s := range seeds {
		for _, obj := range s.objects {
			switch {
			case !isDefinition(obj):
			case obj.GetNamespace() == defaultNamespace:
				return defaultNamespace
			case strings.HasPrefix(obj.GetKind(), kindApplication), obj.GetKind() == rollout.Kind:
				ofApps = cmp.Or(ofApps, obj.GetNamespace())
			default:
				ofSettings = cmp.Or(ofSettings, obj.GetNamespace())
			}
		}
	}
	return cmp.Or(ofSettings, ofApps, defaultNamespace)
}
