package appset

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/oars-cd/oars/internal/api"
)

func (e *expansion) clusters(g generator) (sets []params, _ error) {
	selector, err := metav1.LabelSelectorAsSelector(&g.Selector)
	if err != nil {
		return nil, fmt.Errorf("the selector of clusters: %w", err)
	}
	secrets, err := e.clusterSecrets()
	if err != nil {
		return nil, err
	}
	// The local cluster needs no Secret, but without one it has no labels to be selected by.
	addLocal := selector.Empty()
	byName := map[string]*corev1.Secret{}
	for _, secret := range secrets {
		if selector.Matches(labels.Set(secret.Labels)) {
			byName[string(secret.Data["name"])] = secret
			addLocal = addLocal && string(secret.Data["server"]) != api.InClusterServer
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		sets = append(sets, e.clusterParams(byName[name]))
	}
	if addLocal {
		sets = append(sets, params{"name": api.InClusterName, "nameNormalized": api.InClusterName, "server": api.InClusterServer, "project": ""})
	}
	for _, p := range sets {
		if err := e.addValues(p, g.Values); err != nil {
			return nil, err
		}
	}
	if g.FlatList {
		return []params{{"clusters": sets}}, nil
	}
	return sets, nil
}

func (e *expansion) clusterParams(secret *corev1.Secret) params {
	metadata := params{}
	if len(secret.Labels) > 0 {
		metadata["labels"] = maps.Clone(secret.Labels)
	}
	if len(secret.Annotations) > 0 {
		metadata["annotations"] = maps.Clone(secret.Annotations)
	}
	name := string(secret.Data["name"])
	p := params{
		"name": name, "nameNormalized": normalize(name), "metadata": metadata,
		"server": string(secret.Data["server"]), "project": string(secret.Data["project"]),
	}
	if e.goSyntax {
		return p
	}
	return flatten(p)
}
