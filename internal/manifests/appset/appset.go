// Package appset works out which Applications Argo CD's ApplicationSet controller would make of an
// ApplicationSet. It knows the generators that need only Git and cluster Secrets: list, git, clusters, matrix
// and merge. An expansion gives every Application or an error, never a part.
//
// Templates run in a render child, which has limits on time and memory. They cannot read the environment, files or
// DNS. Random values and the clock are constants.
package appset

import (
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/oars-cd/oars/internal/config/redact"
	"github.com/oars-cd/oars/internal/manifests/render/job"
)

// maxParams bounds the sets of parameters that one generator gives.
const maxParams = 50_000

// ErrUnsupported is in the error of a generator that asks a service or a program.
var ErrUnsupported = errors.New("cannot be expanded outside the cluster")

// Object is a manifest, or a part of one, as decoded JSON.
type Object = map[string]any

// Repository is one revision of a Git repository.
type Repository interface {
	// Paths lists all folders and all files, each in order.
	Paths() (folders, files []string, _ error)
	// ReadFile follows links within the repository.
	ReadFile(name string) ([]byte, error)
}

// Inputs is what generators read.
type Inputs struct {
	Repository func(url, revision string) (Repository, error)
	// Clusters returns the cluster Secrets.
	Clusters func() []*corev1.Secret
	// NewGlobbing is the controller's --enable-new-git-file-globbing, with which * does not match a slash.
	NewGlobbing bool
}

type applicationSet struct {
	Metadata metav1.ObjectMeta
	Spec     struct {
		GoTemplate        bool
		GoTemplateOptions []string
		Generators        []Object
		Template          Object
		TemplatePatch     string
		SyncPolicy        struct{ PreserveResourcesOnDeletion bool }
	}
}

// expansion is a child's work on one ApplicationSet.
type expansion struct {
	*templates
	set         applicationSet
	newGlobbing bool
	ask         job.Ask
}

func expand(ask job.Ask) ([]Object, error) {
	var in input
	if err := json.Unmarshal(ask(job.Question{Op: job.ApplicationSet}).Data, &in); err != nil {
		return nil, err
	}
	e := &expansion{newGlobbing: in.NewGlobbing, ask: ask}
	err := convert(in.Manifest, &e.set)
	if err == nil {
		e.templates, err = newTemplates(e.set.Spec.GoTemplate, e.set.Spec.GoTemplateOptions)
	}
	if err != nil {
		return nil, err
	}
	return e.applications()
}

func (e *expansion) applications() (apps []Object, _ error) {
	if e.set.Spec.Template == nil || e.set.Spec.Generators == nil {
		return nil, errors.New("it needs spec.generators and spec.template")
	}
	names := map[string]bool{}
	for i, raw := range e.set.Spec.Generators {
		sets, template, err := e.generate(raw, 0)
		if err != nil {
			return nil, fmt.Errorf("generator %d: %w", i+1, err)
		}
		template = withDefaults(template, e.set.Spec.Template)
		for _, p := range sets {
			app, err := e.application(template, p)
			if err != nil {
				return nil, fmt.Errorf("generator %d: %w", i+1, hiding(p, err))
			}
			if names[app.GetName()] {
				return nil, fmt.Errorf("it gives two Applications the name %s", app.GetName())
			}
			names[app.GetName()] = true
			apps = append(apps, app.Object)
		}
	}
	return apps, nil
}

// convert goes through JSON, and so makes every number a float, as templates see it in Argo CD.
func convert[T any](from any, to *T) error {
	text, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, to)
}

// hiding takes the values of an input out of an error that may quote them.
func hiding(input any, err error) error {
	if err == nil {
		return nil
	}
	var values redact.Values
	values.AddFields(input)
	return values.Error(err)
}
