package settings

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/oars-cd/oars/internal/wake"
)

// LastGoodConfigMap holds a copy of the last argocd-cm that could be read. It has none of Argo CD's
// labels, so that what deletes Argo CD's objects leaves it.
const LastGoodConfigMap = "oars-last-good-settings"

// checkCopyEvery is how soon a copy that is gone, or could not be saved, is written again.
const checkCopyEvery = 10 * time.Second

// readConfigOrLastGood returns the settings of argocd-cm or, if that is missing or invalid, those of
// its last good copy. Either may be nil.
func readConfigOrLastGood(namespace string, line Line, main, lastGood *corev1.ConfigMap) *Settings {
	s := defaults(namespace, line)
	problem := fmt.Errorf("ConfigMap %s/%s is missing, or has lost its label %s", namespace, mainConfigMap, partOfArgoCD)
	if main != nil {
		s.readConfig(decodeData(main.Data))
		s.config, problem = main, s.Invalid
	} else if !line.IsArgoCD2() {
		s.Resources.Exclusions, s.Resources.Overrides = shippedExclusions(), shippedOverrides()
	}
	if problem == nil || lastGood == nil {
		return s
	}
	s = readConfigOrLastGood(namespace, line, lastGood, nil)
	if s.Invalid != nil {
		s.Invalid = fmt.Errorf("%w; and its copy %s cannot be read", problem, LastGoodConfigMap)
	} else {
		s.Fallback = problem
	}
	return s
}

// lastGood returns the stored copy. If there is none, what this process last read stands in for it.
func (s *Store) lastGood(stored *corev1.ConfigMap) *corev1.ConfigMap {
	s.stored.Store(stored)
	return cmp.Or(stored, s.Current().goodConfig())
}

// goodConfig returns the argocd-cm, or the copy of it, that is in force. It is nil if none is.
func (s *Settings) goodConfig() *corev1.ConfigMap {
	if s.Invalid != nil {
		return nil
	}
	return s.config
}

// SaveLastGood keeps LastGoodConfigMap equal to the argocd-cm in force, until ctx ends.
func (s *Store) SaveLastGood(ctx context.Context) {
	changed := wake.New()
	s.OnChange(func(_, _ *Settings) { changed.Raise() })
	for more := true; more; more = wake.Tick(ctx, checkCopyEvery, changed) {
		if err := s.saveLastGood(ctx); err != nil && ctx.Err() == nil {
			s.logger.Error("The settings could not be saved, so a restart without argocd-cm would lose them", "error", err)
		}
	}
}

func (s *Store) saveLastGood(ctx context.Context) error {
	good, stored := s.Current().goodConfig(), s.stored.Load()
	if good == nil || stored != nil && (good.Name == LastGoodConfigMap || maps.Equal(stored.Data, good.Data)) {
		return nil
	}
	// A process that is behind must not undo what another has saved.
	if err := s.Fresh(); err != nil {
		return err
	}
	body, err := json.Marshal(corev1.ConfigMap{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: metav1.ObjectMeta{Name: LastGoodConfigMap},
		Data:       good.Data,
	})
	if err != nil {
		return err
	}
	// RBAC can limit the create of an apply to one name, which it cannot for a POST.
	err = s.core.Patch(types.ApplyPatchType).Namespace(s.namespace).Resource("configmaps").Name(LastGoodConfigMap).
		Param("fieldManager", "oars").Param("force", "true").Body(body).Timeout(listLimit).Do(ctx).Error()
	if err != nil {
		return fmt.Errorf("writing ConfigMap %s/%s: %w", s.namespace, LastGoodConfigMap, err)
	}
	return nil
}
