package plan

import (
	"errors"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/policy"
	"github.com/oars-cd/oars/internal/config/settings"
	"github.com/oars-cd/oars/internal/reconcile/rollout"
)

// configuration is the settings among a fleet's definitions.
type configuration struct {
	inputs   settings.Inputs
	settings *settings.Settings
	clusters []*corev1.Secret
	policies rollout.Set
	// renderDigest covers the settings that a render can ask for.
	renderDigest string
}

// harmlessKeys are all that is taken from a Secret. Others could have this process use the identity of its machine.
var harmlessKeys = strings.Fields("name server project namespaces clusterResources url type enableOCI insecureOCIForceHttp")

func (f *fleet) readSettings() {
	for _, label := range f.ofKind("Secret") {
		secret := new(corev1.Secret)
		if !f.decode(label, secret) {
			continue
		}
		data := map[string][]byte{}
		maps.Copy(data, secret.Data)
		for key, value := range secret.StringData {
			data[key] = []byte(value)
		}
		maps.DeleteFunc(data, func(key string, _ []byte) bool { return !slices.Contains(harmlessKeys, key) })
		secret.Data, secret.StringData = data, nil
		f.inputs.Secrets = append(f.inputs.Secrets, secret)
		if secret.Labels[api.LabelSecretType] == "cluster" {
			f.clusters = append(f.clusters, secret)
		}
	}
	for _, label := range f.ofKind("ConfigMap") {
		if configMap := new(corev1.ConfigMap); f.decode(label, configMap) {
			f.inputs.ConfigMaps = append(f.inputs.ConfigMaps, configMap)
		}
	}
	for _, label := range f.ofKind(kindProject) {
		if project := new(api.AppProject); f.decode(label, project) {
			f.inputs.Projects = append(f.inputs.Projects, project)
		}
	}
	for _, label := range f.ofKind(rollout.Kind) {
		if p := new(rollout.Policy); f.decode(label, p) {
			rules := rollout.Parse(p, f.Namespace)
			if f.policies = append(f.policies, rules); rules.Invalid != nil {
				f.failures[label] = failure{rules.Invalid, digestOf(f.definitions[label].Object["spec"])}
			}
		}
	}
	f.settings = settings.Build(f.Namespace, f.inputs)
	f.renderDigest = digestOf(f.settings.Tools, f.settings.RepositoriesDigest())
}

// validator checks Applications against their projects. A project or a cluster that neither side defines is
// taken to exist, and to permit all.
type validator struct {
	// exact is for the clusters that are known, and loose, whose projects name no cluster, for the rest.
	exact, loose *settings.Settings
	other        *settings.Settings
}

func newValidator(f, other *fleet) validator {
	exact := f.inputs
	exact.Projects = slices.Clone(exact.Projects)
	seen := map[string]bool{}
	for _, m := range f.apps {
		name := m.app.Spec.ProjectName()
		_, here := f.settings.Project(name)
		_, there := other.settings.Project(name)
		if !here && !seen[name] && (!there || f.trusted || name == api.DefaultProject) {
			standIn := api.NewDefaultProject()
			standIn.ObjectMeta, standIn.Spec.SourceNamespaces = metav1.ObjectMeta{Name: name}, []string{"*"}
			exact.Projects, seen[name] = append(exact.Projects, standIn), true
		}
	}
	loose := exact
	loose.Projects = nil
	for _, original := range exact.Projects {
		project := *original
		project.Spec.Destinations, project.Spec.PermitOnlyProjectScopedClusters = nil, false
		for _, rule := range original.Spec.Destinations {
			if !strings.HasPrefix(rule.Server, "!") && !strings.HasPrefix(rule.Name, "!") {
				project.Spec.Destinations = append(project.Spec.Destinations, api.Destination{Server: "*", Namespace: rule.Namespace})
			}
		}
		loose.Projects = append(loose.Projects, &project)
	}
	v := validator{exact: settings.Build(f.Namespace, exact), loose: settings.Build(f.Namespace, loose), other: other.settings}
	if f.trusted {
		v.other = f.settings // A cluster that the change begins to define may have existed before.
	}
	return v
}

func (v validator) validate(m *member) (policy.Scope, error) {
	app, chosen := *m.app, v.exact
	isUnknown := func(s *settings.Settings) bool {
		_, err := s.Cluster(m.app.Spec.Destination)
		return errors.Is(err, settings.ErrClusterNotFound)
	}
	if isUnknown(v.exact) && isUnknown(v.other) {
		app.Spec.Destination.Server, app.Spec.Destination.Name, chosen = api.InClusterServer, "", v.loose
	}
	scope, problem := policy.Validate(&app, chosen)
	if problem != nil {
		return scope, hiding(m.Unstructured, errors.New(problem.Message))
	}
	return scope, nil
}
