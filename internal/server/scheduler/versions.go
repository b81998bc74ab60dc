package scheduler

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/oars-cd/oars/internal/config/settings"
	"github.com/oars-cd/oars/internal/wake"
	"github.com/oars-cd/oars/internal/watch"
)

// versionEvery is how often a cluster is asked for its version.
const versionEvery = time.Minute

// labelVersions keeps the version label of the cluster Secrets that ask for one. ApplicationSets
// select clusters by it, so a cluster that does not answer keeps the label that it has.
func (t *term) labelVersions(ctx context.Context) {
	due := map[settings.VersionLabel]time.Time{}
	for wake.Tick(ctx, time.Second, nil) {
		if t.opts.Stock.Running() != "" {
			continue
		}
		current, next := t.opts.Settings.Current(), map[settings.VersionLabel]time.Time{}
		for _, label := range current.VersionLabels() {
			if next[label] = due[label]; time.Now().Before(due[label]) {
				continue
			}
			next[label] = time.Now().Add(versionEvery)
			// One cluster that hangs must not hold up the others.
			go func() {
				if err := t.labelVersion(ctx, current, label); err != nil && ctx.Err() == nil {
					t.log.Warn("a cluster's Secret could not be labelled with its version", "secret", label.Secret, "error", err)
				}
			}()
		}
		due = next
	}
}

func (t *term) labelVersion(ctx context.Context, current *settings.Settings, label settings.VersionLabel) error {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	running, err := t.versionOf(ctx, current, label)
	if err != nil || running == label.Value {
		return err
	}
	local, err := t.opts.Clusters.Local()
	if err != nil {
		return err
	}
	core, err := watch.CoreClient(local.Config, local.HTTP)
	if err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `{"metadata": {"labels": {%q: %q}}}`, settings.LabelKubernetesVersion, running)
	return core.Patch(types.MergePatchType).Namespace(current.Namespace).Resource("secrets").Name(label.Secret).Body(patch).Do(ctx).Error()
}

// versionOf leaves out a vendor's suffix, which can hold characters that a label cannot.
func (t *term) versionOf(ctx context.Context, current *settings.Settings, label settings.VersionLabel) (string, error) {
	destination, err := current.Cluster(label.Destination)
	if err != nil {
		return "", err
	}
	c, err := t.opts.Clusters.Get(destination)
	if err != nil {
		return "", err
	}
	reported, err := c.Version(ctx)
	if err != nil {
		return "", err
	}
	parsed, err := version.ParseGeneric(reported)
	if err != nil {
		return "", err
	}
	return "v" + parsed.String(), nil
}
