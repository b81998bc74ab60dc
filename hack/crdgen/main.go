// Command crdgen writes Oars' CRDs, derived from their Go types, into the folder that its argument names.
package main

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/reconcile/rollout"
)

const header = "# Generated from Go types by `make generate`. Do not edit.\n"

type kind struct {
	schema.GroupVersionKind
	plural string
	// subresources is nil for Argo CD's kinds: one write changes both the status and the operation.
	subresources *extv1.CustomResourceSubresources
	goType       reflect.Type
	summary      string
	shortNames   []string
	columns      []extv1.CustomResourceColumnDefinition
	// keepsUnknown has the API server store a misspelt key, which Oars then refuses, and not drop it.
	keepsUnknown bool
}

func kinds() []kind {
	return []kind{{
		GroupVersionKind: api.GroupVersion.WithKind("Application"), plural: "applications",
		goType:     reflect.TypeFor[api.Application](),
		summary:    "Application is a set of manifests and the place where they are deployed.",
		shortNames: []string{"app", "apps"},
		columns: []extv1.CustomResourceColumnDefinition{
			{Name: "Sync Status", Type: "string", JSONPath: ".status.sync.status"},
			{Name: "Health Status", Type: "string", JSONPath: ".status.health.status"},
			{Name: "Revision", Type: "string", JSONPath: ".status.sync.revision", Priority: 10},
			{Name: "Project", Type: "string", JSONPath: ".spec.project", Priority: 10},
		},
	}, {
		GroupVersionKind: api.GroupVersion.WithKind("AppProject"), plural: "appprojects",
		goType:     reflect.TypeFor[api.AppProject](),
		summary:    "AppProject limits what its Applications may deploy, from where, to where and when.",
		shortNames: []string{"appproj", "appprojs"},
	}, {
		GroupVersionKind: rollout.GroupVersion.WithKind(rollout.Kind), plural: rollout.Plural,
		goType:       reflect.TypeFor[rollout.Policy](),
		summary:      "RolloutPolicy lets a change out to its Applications in stages, and halts it when they fail.",
		subresources: &extv1.CustomResourceSubresources{Status: &extv1.CustomResourceSubresourceStatus{}},
		keepsUnknown: true,
		columns: []extv1.CustomResourceColumnDefinition{
			{Name: "Phase", Type: "string", JSONPath: ".status.phase"},
			{Name: "Stage", Type: "string", JSONPath: ".status.stage"},
			{Name: "Updated", Type: "string", JSONPath: ".status.updated"},
			{Name: "Age", Type: "date", JSONPath: ".metadata.creationTimestamp"},
			{Name: "Message", Type: "string", JSONPath: ".status.message"},
		},
	}}
}

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: crdgen FOLDER")
		os.Exit(2)
	}
	if err := write(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "crdgen:", err)
		os.Exit(1)
	}
}

func write(dir string) error {
	for _, k := range kinds() {
		data, err := k.manifest()
		if err != nil {
			return fmt.Errorf("%s: %w", k.Kind, err)
		}
		if err := os.WriteFile(filepath.Join(dir, k.singular()+".yaml"), data, 0o644); err != nil {
			return err
		}
	}
	return nil
}

func (k kind) singular() string { return strings.ToLower(k.Kind) }

func (k kind) manifest() ([]byte, error) {
	props, err := schemaOf(k.goType)
	if err != nil {
		return nil, err
	}
	props.Description = k.summary
	if k.keepsUnknown {
		props.XPreserveUnknownFields, props.Properties["spec"] = new(true), keepingUnknown(props.Properties["spec"])
	}
	names := extv1.CustomResourceDefinitionNames{
		Kind: k.Kind, ListKind: k.Kind + "List",
		Singular: k.singular(), Plural: k.plural, ShortNames: k.shortNames,
	}
	// extv1.CustomResourceDefinition would also write an empty status.
	data, err := yaml.Marshal(struct {
		metav1.TypeMeta `json:",inline"`
		Metadata        metav1.ObjectMeta                  `json:"metadata"`
		Spec            extv1.CustomResourceDefinitionSpec `json:"spec"`
	}{
		TypeMeta: metav1.TypeMeta{APIVersion: extv1.SchemeGroupVersion.String(), Kind: "CustomResourceDefinition"},
		Metadata: metav1.ObjectMeta{Name: names.Plural + "." + k.Group},
		Spec: extv1.CustomResourceDefinitionSpec{
			Group: k.Group, Names: names, Scope: extv1.NamespaceScoped,
			Versions: []extv1.CustomResourceDefinitionVersion{{
				Name: k.Version, Served: true, Storage: true, AdditionalPrinterColumns: k.columns,
				Schema:       &extv1.CustomResourceValidation{OpenAPIV3Schema: &props},
				Subresources: k.subresources,
			}},
		},
	})
	return append([]byte(header), data...), err
}
