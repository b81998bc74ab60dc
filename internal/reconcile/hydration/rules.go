package hydration

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/settings"
	"github.com/oars-cd/oars/internal/manifests/checkout"
	"github.com/oars-cd/oars/internal/manifests/render/job"
)

// FolderOf returns the path that an Application is hydrated to.
func FolderOf(app *api.Application) string {
	return path.Clean(app.Spec.SourceHydrator.SyncSource.Path)
}

// IntoOwnSource returns an error if an Application's hydrated files would come to lie in its dry source. head is the
// branch that HEAD stands for in the dry repository, if that is known.
func IntoOwnSource(app *api.Application, head string) error {
	h, folder := app.Spec.SourceHydrator, FolderOf(app)
	dry := h.Dry()
	dryBranch, dryFolder := strings.TrimPrefix(dry.FollowedRef(), "heads/"), path.Clean(dry.Path)
	if dryBranch == "HEAD" {
		dryBranch = cmp.Or(head, dryBranch)
	}
	readsBelow := dry.Directory != nil && dry.Directory.Recurse && dry.Directory.Include == "" && dry.Directory.Exclude == ""
	for _, to := range []api.Source{h.Target(), h.Synced()} {
		switch {
		case to.FollowedRef() != dryBranch || !checkout.ParseAddress(to.RepoURL).Same(checkout.ParseAddress(dry.RepoURL)):
		case folder == dryFolder:
			return fmt.Errorf("path %s of branch %s is the dry source itself", folder, dryBranch)
		case readsBelow && (dryFolder == "." || strings.HasPrefix(folder, dryFolder+"/")):
			return fmt.Errorf("path %s of branch %s is within the dry source, which has directory.recurse", folder, dryBranch)
		}
	}
	return nil
}

// Clash returns an error if an Application would overwrite what another on its branch writes.
func Clash(app *api.Application, branch []*api.Application) error {
	target, folder := app.Spec.SourceHydrator.Target(), FolderOf(app)
	for _, other := range branch {
		if other.ID() != app.ID() && FolderOf(other) == folder {
			return fmt.Errorf("path %s of branch %s is also that of Application %s", folder, target.TargetRevision, other.ID())
		}
	}
	return nil
}

// WriteProject returns the project whose own Secrets a group may push with. That is none unless all are in one.
func WriteProject(group []*api.Application) string {
	project := group[0].Spec.ProjectName()
	if slices.ContainsFunc(group, func(app *api.Application) bool { return app.Spec.ProjectName() != project }) {
		return ""
	}
	return project
}

// objectMeta matches the path, with a key on each line, of a name, a label or an annotation. Other fields under
// a key "metadata" can be anything: Dapr and KEDA keep passwords there.
var objectMeta = regexp.MustCompile(`(^|\n)metadata\n(name|generateName|namespace|(labels|annotations)(\n.*)?)$`)

// MayBePassword reports whether a generated field is anything but a name, a label or an annotation.
func MayBePassword(f job.Field) bool { return !objectMeta.MatchString(strings.Join(f.Path, "\n")) }

// CheckGenerated refuses generated values that may be passwords, unless they may be pushed and that loses none.
// hydrated says that the Application's path has a manifest.
func CheckGenerated(app *api.Application, objects []*unstructured.Unstructured, fields []job.Field, hydrated bool) error {
	i := slices.IndexFunc(fields, MayBePassword)
	if i < 0 {
		return nil
	}
	what := fmt.Sprintf("field %q of a %s is generated", strings.Join(fields[i].Path, "."), objects[fields[i].Object].GetKind())
	switch {
	case app.Annotations[api.AnnotationHydrateGenerated] != "true":
		return fmt.Errorf("%s, and may be a password, which whoever reads the branch would learn: "+
			"have the source use an existing Secret, or annotate the Application %s: \"true\"", what, api.AnnotationHydrateGenerated)
	case !hydrated && len(app.Status.History) > 0:
		return fmt.Errorf("%s, and a new value would replace the one that is deployed: first commit the deployed objects as %s on branch %s",
			what, path.Join(FolderOf(app), api.HydratedFile), app.Spec.SourceHydrator.Target().TargetRevision)
	}
	return nil
}

// Unmark removes tracking marks, which the sync from the branch adds. As in Argo CD, a chart's own
// label goes too where objects are tracked by it.
func Unmark(object *unstructured.Unstructured, tracking settings.Tracking) {
	remove := func(field string, keys ...string) {
		metadata, _ := object.Object["metadata"].(map[string]any)
		values, _ := metadata[field].(map[string]any)
		had := len(values)
		for _, key := range keys {
			delete(values, key)
		}
		// Argo CD never marks a CRD, and so leaves an empty field of one as it is.
		if len(values) == 0 && (had > 0 || object.GetKind() != "CustomResourceDefinition") {
			delete(metadata, field)
		}
	}
	if tracking.Method != settings.TrackByLabel {
		remove("annotations", api.AnnotationTrackingID, api.AnnotationInstallationID)
	}
	if tracking.Method != settings.TrackByAnnotation {
		remove("labels", tracking.LabelKey)
	}
}
