package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/policy"
	"github.com/oars-cd/oars/internal/config/redact"
	"github.com/oars-cd/oars/internal/manifests/render/manifest"
	"github.com/oars-cd/oars/internal/manifests/source"
	"github.com/oars-cd/oars/internal/reconcile/evaluate"
	"github.com/oars-cd/oars/internal/reconcile/hydration"
)

func (p *program) renderCommand() *cobra.Command {
	var f renderFlags
	c := &cobra.Command{
		Use: "render FILE", Short: "Print the objects of the Applications in a file, or - for standard input, with no cluster",
		Args: one("file"),
		RunE: func(c *cobra.Command, args []string) error {
			apps, err := p.readApplications(args[0])
			if err != nil {
				return err
			}
			objects, err := p.render(c.Context(), apps, f)
			if err != nil {
				return err
			}
			for _, obj := range objects {
				if f.maskSecrets {
					if err := mask(obj); err != nil {
						return err
					}
				}
			}
			return p.printObjects(objects)
		},
	}
	f.add(c)
	p.plugins.Add(c.Flags())
	return c
}

// mask hides the values of a Secret, and the logins in the URLs of any object.
func mask(obj *unstructured.Unstructured) error {
	if api.KeyOf(obj).IsSecret() {
		redact.Secret(nil, obj.Object)
	}
	text, err := obj.MarshalJSON()
	if err != nil {
		return err
	}
	return obj.UnmarshalJSON([]byte(redact.Logins(string(text))))
}

func (p *program) readApplications(file string) ([]*api.Application, error) {
	in := p.in
	if file == "-" {
		file = "standard input"
	} else {
		opened, err := os.Open(file)
		if err != nil {
			return nil, err
		}
		defer opened.Close()
		in = opened
	}
	// One byte over the limit has the parser refuse the file by its size.
	data, err := io.ReadAll(io.LimitReader(in, manifest.MaxSize+1))
	if err != nil {
		return nil, fmt.Errorf("reading Applications: %w", err)
	}
	apps, err := parseApplications(file, data)
	for _, app := range apps {
		app.Namespace = cmp.Or(app.Namespace, p.namespace, defaultNamespace)
	}
	return apps, err
}

// parseApplications passes over objects of other kinds, such as the Application's project.
func parseApplications(file string, data []byte) (apps []*api.Application, _ error) {
	objects, err := manifest.Parse(file, data)
	if err != nil {
		return nil, fmt.Errorf("reading Applications: %w", err)
	}
	for _, object := range objects {
		if (&unstructured.Unstructured{Object: object}).GroupVersionKind() != api.GroupVersion.WithKind("Application") {
			continue
		}
		app := new(api.Application)
		text, err := json.Marshal(object)
		if err == nil {
			err = app.UnmarshalJSON(text)
		}
		switch {
		case err != nil:
			return nil, fmt.Errorf("%s: %w", file, err)
		case app.Unreadable != "":
			return nil, fmt.Errorf("%s: Application %s: %s", file, app.Name, app.Unreadable)
		case app.Spec.SourceHydrator != nil && app.Spec.SourceHydrator.DrySource.RepoURL == "":
			return nil, fmt.Errorf("%s: Application %s has no spec.sourceHydrator.drySource.repoURL", file, app.Name)
		case len(app.Spec.AllSources()) == 0:
			return nil, fmt.Errorf("%s: Application %s has no source", file, app.Name)
		}
		apps = append(apps, app)
	}
	if len(apps) == 0 {
		return nil, fmt.Errorf("%s holds no Application of %s", file, api.GroupVersion)
	}
	return apps, nil
}

// render has no cluster to ask, so it takes the default settings and a project that permits everything.
func (p *program) render(ctx context.Context, apps []*api.Application, f renderFlags) ([]*unstructured.Unstructured, error) {
	for i, app := range apps {
		if app.Spec.SourceHydrator != nil {
			apps[i] = hydration.AsDry(app) // What a commit would hydrate is of more use than what has been.
		}
	}
	discovery, err := f.discovery()
	if err := cmp.Or(err, f.checkOneRepository(apps)); err != nil {
		return nil, err
	}
	evaluator, stop, err := p.newEvaluator(f.repoServer, source.DefaultPolicy(), 0)
	if err != nil {
		return nil, err
	}
	defer stop()
	objects := []*unstructured.Unstructured{}
	for _, app := range apps {
		subject := &evaluate.Subject{App: app, Settings: f.settings(app), Discovery: discovery, Scope: policy.Scope{Project: api.NewDefaultProject()}}
		version, err := f.resolve(ctx, evaluator, subject)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", app.Name, err)
		}
		rendered, err := evaluator.Manifests(ctx, subject, version)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", app.Name, err)
		}
		objects = append(objects, rendered.Objects...)
	}
	return objects, nil
}

// printObjects gives a stream of YAML documents, or as JSON a List.
func (p *program) printObjects(objects []*unstructured.Unstructured) error {
	if p.format == formatJSON {
		return p.show(struct {
			APIVersion string                       `json:"apiVersion"`
			Kind       string                       `json:"kind"`
			Items      []*unstructured.Unstructured `json:"items"`
		}{"v1", "List", objects}, nil, exitOK)
	}
	for _, obj := range objects {
		text, err := encode(formatYAML, obj)
		if err != nil {
			return fmt.Errorf("printing %s: %w", api.KeyOf(obj).Describe(), err)
		}
		if _, err := fmt.Fprintf(p.out, "---\n%s", text); err != nil {
			return err
		}
	}
	return nil
}
