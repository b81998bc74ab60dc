package evaluate

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/manifests/source"
)

// Version is a set of manifests: sources at resolved revisions, or manifests given in an operation.
type Version struct {
	Sources   []api.Source
	Revisions []string
	// Plural says that the status shows the sources in its plural fields.
	Plural bool
	// Manifests, if not nil, stand in for the sources.
	Manifests []string
	// Folders holds, by index into Sources, trees to read in place of the repositories.
	Folders map[int]source.Tree
	// ListedAt holds, by source, when the listing that gave its revision was begun. It is nil if the
	// revisions were taken from the status.
	ListedAt []time.Time
	// Regenerate, if not nil, has generated values drawn anew.
	Regenerate *Regenerate
}

// FromSpec returns the sources of the spec, with no revisions yet.
func FromSpec(app *api.Application) Version {
	return Version{Sources: app.Spec.AllSources(), Plural: app.Spec.MultiSource()}
}

// Wanted returns what a refresh compares with, with no revisions yet. That is the spec's sources,
// unless the last sync was of local manifests and automated sync is off.
func Wanted(app *api.Application) Version {
	v := FromSpec(app)
	if state := app.Status.OperationState; state != nil && state.Operation.Sync != nil && !state.Operation.Sync.DryRun && app.Spec.Automation() == nil {
		v.Manifests = manifestsOf(state)
	}
	return v
}

// Requested returns what an attempt is to sync, and the revisions that the operation names for Resolve.
func Requested(app *api.Application, state *api.OperationState) (_ Version, overrides []string) {
	v, sync := FromSpec(app), state.Operation.Sync
	v.Manifests = manifestsOf(state)
	if state.RetryCount > 0 && state.Operation.Retry.Refresh {
		return v, nil
	}
	if named := sync.AllSources(); len(named) > 0 {
		v.Sources, v.Plural = named, len(sync.Sources) > 0
	}
	return v, sync.AllRevisions()
}

// Pinned returns what an operation with a SyncResult syncs.
func Pinned(state *api.OperationState) Version {
	result := state.SyncResult
	return Version{Sources: result.AllSources(), Revisions: result.AllRevisions(), Plural: len(result.Sources) > 0, Manifests: manifestsOf(state)}
}

// Compared returns what the status was last compared with.
func Compared(app *api.Application) Version {
	sync := &app.Status.Sync
	return Version{Sources: sync.ComparedTo.AllSources(), Revisions: sync.AllRevisions(), Plural: len(sync.ComparedTo.Sources) > 0}
}

// Deployed returns what an entry of the history synced.
func Deployed(entry api.HistoryEntry) Version {
	return Pinned(&api.OperationState{SyncResult: &api.SyncResult{Revision: entry.Revision, Revisions: entry.Revisions, Source: entry.Source, Sources: entry.Sources}})
}

// Chosen returns the revisions that an operation has pinned or names, unless it has yet to choose any.
func Chosen(app *api.Application, state *api.OperationState) (_ Version, ok bool) {
	if state.Operation.Sync == nil {
		return Version{}, false
	}
	v, named := Requested(app, state)
	if v.Revisions = named; state.SyncResult != nil {
		v = Pinned(state)
	}
	return v, v.Manifests == nil && len(v.Revisions) > 0
}

func manifestsOf(state *api.OperationState) []string {
	if sync := state.Operation.Sync; sync != nil && len(sync.Manifests) > 0 {
		return sync.Manifests
	}
	return nil
}

// Latest reports whether the version comes from Resolve, and not from the status.
func (v Version) Latest() bool { return v.ListedAt != nil }

// Equal reports whether two versions have the same manifests, however they were found.
func (v Version) Equal(other Version) bool {
	return slices.Equal(v.Revisions, other.Revisions) && slices.Equal(v.Manifests, other.Manifests) &&
		v.Plural == other.Plural && api.SameSources(v.Sources, other.Sources)
}

// Describe names a version by what sets it apart from an older one.
func (v Version) Describe(older Version) string {
	if slices.Equal(v.Revisions, older.Revisions) {
		return "a change to the source in the spec"
	}
	return v.String()
}

// String names the revisions.
func (v Version) String() string { return "revision " + strings.Join(v.Revisions, ", ") }

// Pin returns the start of a sync's result. Automated sync remembers by it what it has tried, so the
// sources stand as in the spec.
func (v Version) Pin(app *api.Application) *api.SyncResult {
	result := &api.SyncResult{ManagedNamespaceMetadata: app.Spec.Policy().ManagedNamespaceMetadata}
	result.Source, result.Sources, result.Revision, result.Revisions = v.statusFields()
	return result
}

// SyncStatus returns status.sync for a comparison with the version.
func (v Version) SyncStatus(app *api.Application, code api.SyncCode) api.SyncStatus {
	sync := api.SyncStatus{Status: code, ComparedTo: api.ComparedTo{Destination: app.Spec.Destination, IgnoreDifferences: app.Spec.IgnoreDifferences}}
	sync.ComparedTo.Source, sync.ComparedTo.Sources, sync.Revision, sync.Revisions = v.statusFields()
	return sync
}

// statusFields fills either the singular or the plural fields.
func (v Version) statusFields() (source *api.Source, sources []api.Source, revision string, revisions []string) {
	if v.Plural || len(v.Sources) == 0 {
		return nil, v.Sources, "", v.Revisions
	}
	if len(v.Revisions) > 0 {
		revision = v.Revisions[0]
	}
	return &v.Sources[0], nil, revision, nil
}

var hexDigits = regexp.MustCompile(`^[0-9a-fA-F]{7,}$`)

// Abbreviates reports whether a target revision is the first digits of a commit. That cannot move, and
// resolving it may mean fetching the whole history.
func Abbreviates(target, commit string) bool {
	return hexDigits.MatchString(target) && strings.HasPrefix(strings.ToLower(commit), strings.ToLower(target))
}
