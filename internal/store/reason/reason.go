// Package reason names why an Application is queued. The words reach operators in the dashboard
// and the logs. The reasons that come from live state are in package statecache.
package reason

import "github.com/oars-cd/oars/queue"

// Reasons that the scheduler raises.
const (
	// Spec is a new Application, or a change to its spec or to an annotation that steers it.
	Spec queue.Reason = "spec"
	// Request is the refresh annotation.
	Request queue.Reason = "refresh"
	// HardRefresh is the Application's turn in timeout.hard.reconciliation, or a change in a remote base or URL.
	HardRefresh queue.Reason = "hard-refresh"
	// Operation is a sync that was asked for, terminated or withdrawn.
	Operation queue.Reason = "operation"
	// Deletion is an Application that is being deleted, or is gone.
	Deletion queue.Reason = "deletion"
	// Commit is a listing that disagrees with the Application's revision.
	Commit queue.Reason = "commit"
	// SourceDown is a repository that the scheduler cannot list.
	SourceDown queue.Reason = "source-down"
	// Settings is a change to argocd-cm, a project, or a cluster or repository Secret.
	Settings queue.Reason = "settings"
	// Dependency is a change in an Application that this one depends on, or leaves an object to.
	Dependency queue.Reason = "dependency"
	// Rollout is a RolloutPolicy that has a new ruling on the Application.
	Rollout queue.Reason = "rollout"
	// PauseEnded is the end of a pause that covered the Application.
	PauseEnded queue.Reason = "pause-ended"
	// Diff is a person who looks at the diff in the dashboard.
	Diff queue.Reason = "diff"
	// Resync is the slow safety pass, and the pass of a new leader or after Redis lost its data.
	Resync queue.Reason = "resync"
)

// Reasons that a task leaves for a later one.
const (
	// Step is the next step of a sync or a deletion.
	Step queue.Reason = "step"
	// Timer is the end of a back-off, a sync window that opens or closes or, from the scheduler, a parent's delete that is overdue.
	Timer queue.Reason = "timer"
	// Resume is the end of a wait for a repository, a cluster, another writer or a handover.
	Resume queue.Reason = "resume"
	// Show is a key in Argo CD's Redis that could not be written or, from the scheduler, was lost.
	Show queue.Reason = "show"
	// Handover is a prune that waits for this Application to render.
	Handover queue.Reason = "handover"
)
