package api

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ConditionType is the kind of a problem. Argo CD's UI goes by its ending, Error or Warning.
type ConditionType string

// The condition types that Argo CD defines.
const (
	InvalidSpecError        ConditionType = "InvalidSpecError"
	UnknownError            ConditionType = "UnknownError"
	ComparisonError         ConditionType = "ComparisonError"
	SyncError               ConditionType = "SyncError"
	DeletionError           ConditionType = "DeletionError"
	SharedResourceWarning   ConditionType = "SharedResourceWarning"
	RepeatedResourceWarning ConditionType = "RepeatedResourceWarning"
	ExcludedResourceWarning ConditionType = "ExcludedResourceWarning"
	OrphanedResourceWarning ConditionType = "OrphanedResourceWarning"
)

// The condition types that Oars adds.
const (
	// VolatileFieldsWarning names a generated value that was edited, is lost or disputed, or expires.
	VolatileFieldsWarning ConditionType = "VolatileFieldsWarning"
	// AddedFieldsWarning names fields that another writer has added to a workload's Pod spec.
	AddedFieldsWarning ConditionType = "AddedFieldsWarning"
	// StatusTrimmedWarning says what was left out of a status too large to store.
	StatusTrimmedWarning ConditionType = "StatusTrimmedWarning"
	// WaitingWarning says what a refresh, a sync or a deletion has long been waiting for.
	WaitingWarning ConditionType = "WaitingWarning"
	// SyncOptionWarning names sync options that have no effect, or an unknown value.
	SyncOptionWarning ConditionType = "SyncOptionWarning"
	// ArgoCDCacheWarning says why the tree and diff that argocd-server shows could not be written.
	ArgoCDCacheWarning ConditionType = "ArgoCDCacheWarning"
	// SyncHeldWarning says what an automated sync is waiting for.
	SyncHeldWarning ConditionType = "SyncHeldWarning"
	// HookChangedWarning names a hook that has changed since the last sync, while nothing else has.
	HookChangedWarning ConditionType = "HookChangedWarning"
	// RollbackWarning is a rollback that is in force. Package rollback reads it back.
	RollbackWarning ConditionType = "RollbackWarning"
	// DeletionHeldWarning is one deletion that waits for a person. Package guard reads it back.
	DeletionHeldWarning ConditionType = "DeletionHeldWarning"
)

// Condition is one current problem of an Application.
type Condition struct {
	Type               ConditionType `json:"type"`
	Message            string        `json:"message"`
	LastTransitionTime *metav1.Time  `json:"lastTransitionTime,omitempty"`
}

// SetConditions replaces all conditions of the owned types. One that was there already keeps its
// time, so that a lasting problem causes no write.
func (s *Status) SetConditions(conditions []Condition, now time.Time, owned ...ConditionType) {
	var next []Condition
	since := map[Condition]*metav1.Time{}
	for _, old := range s.Conditions {
		since[Condition{Type: old.Type, Message: old.Message}] = old.LastTransitionTime
		if !slices.Contains(owned, old.Type) {
			next = append(next, old)
		}
	}
	for _, c := range conditions {
		c.LastTransitionTime = cmp.Or(since[Condition{Type: c.Type, Message: c.Message}], Stamp(now))
		next = append(next, c)
	}
	order := func(a, b Condition) int {
		return cmp.Or(cmp.Compare(a.Type, b.Type), cmp.Compare(a.Message, b.Message))
	}
	slices.SortFunc(next, order)
	s.Conditions = slices.CompactFunc(next, func(a, b Condition) bool { return order(a, b) == 0 })
}

// Condition returns the message of the first condition of a type, or "".
func (s *Status) Condition(kind ConditionType) string {
	for _, c := range s.Conditions {
		if c.Type == kind {
			return c.Message
		}
	}
	return ""
}

// ComparisonFailed reports whether a condition says that the sync status and the health cannot be relied on.
func (s *Status) ComparisonFailed() bool {
	return slices.ContainsFunc(s.Conditions, func(c Condition) bool {
		return c.Type == ComparisonError || c.Type == InvalidSpecError || c.Type == UnknownError
	})
}

// Stamp returns a time as the API server will store it: in whole seconds.
func Stamp(t time.Time) *metav1.Time { return &metav1.Time{Time: t.Truncate(time.Second)} }
