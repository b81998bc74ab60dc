package api

// Annotations and labels that Argo CD defines.
const (
	AnnotationRefresh          = "argocd.argoproj.io/refresh"
	AnnotationRefreshTimestamp = "argocd.argoproj.io/refresh-timestamp"
	AnnotationHydrate          = "argocd.argoproj.io/hydrate"
	AnnotationHydrateTimestamp = "argocd.argoproj.io/hydrate-timestamp"
	AnnotationSkipReconcile    = "argocd.argoproj.io/skip-reconcile"
	AnnotationTrackingID       = "argocd.argoproj.io/tracking-id"
	AnnotationInstallationID   = "argocd.argoproj.io/installation-id"
	AnnotationSyncOptions      = "argocd.argoproj.io/sync-options"
	AnnotationCompareOptions   = "argocd.argoproj.io/compare-options"
	AnnotationDeletionApproved = "argocd.argoproj.io/deletion-approved"
	AnnotationLinkPrefix       = "link.argocd.argoproj.io/"
	LabelSecretType            = "argocd.argoproj.io/secret-type"

	// RefreshHard is the value of AnnotationRefresh that also bypasses the render cache.
	RefreshHard = "hard"
	// RefreshNormal is what any other value means.
	RefreshNormal = "normal"
)

// Annotations that Oars defines.
const (
	// AnnotationAttempt marks a hook with the sync attempt that created it.
	AnnotationAttempt = "oars/attempt"
	// AnnotationDependsOn lists Applications that must be Synced and Healthy before an automated sync.
	AnnotationDependsOn = "oars/depends-on"
	// AnnotationDisposable turns the guard on deletion off for an object, an Application or a project.
	AnnotationDisposable = "oars/disposable"
	// AnnotationCascadeApproved tells an Application that its deletion was approved on its parent.
	AnnotationCascadeApproved = "oars/cascade-approved"
	// AnnotationCascadeUnattended tells an Application that its parent deleted it with nobody asking.
	AnnotationCascadeUnattended = "oars/cascade-unattended"
	// AnnotationAllowDependents lists the other projects whose Applications may depend on this one, or is "*".
	AnnotationAllowDependents = "oars/allow-dependents"
	// AnnotationAllowPlaceholders, if "true", says that what looks like a placeholder in a Secret is meant.
	AnnotationAllowPlaceholders = "oars/allow-placeholders"
	// AnnotationHydrateGenerated, if "true", lets the source hydrator push generated values to Git.
	AnnotationHydrateGenerated = "oars/hydrate-generated"
	// AnnotationDrawn is random, and names the occasion on which the source hydrator drew an object's passwords.
	AnnotationDrawn = "oars/drawn"
	// AnnotationInputs stands for what an object's checksums and other varying fields were made from.
	// It is a list of words.
	AnnotationInputs = "oars/inputs"
	// InputGenerated is among those words on a Secret that has generated values, which no source can give again.
	InputGenerated = "generated"
)

// LabelAdopt moves an Application that has AnnotationSkipReconcile from Argo CD's controller to Oars.
const LabelAdopt = "oars/adopt"

// Finalizers of an Application. FinalizerResources also guards an AppProject that is in use.
const (
	FinalizerResources  = "resources-finalizer.argocd.argoproj.io"
	FinalizerForeground = FinalizerResources + "/foreground"
	FinalizerBackground = FinalizerResources + "/background"
	FinalizerPreDelete  = "pre-delete-finalizer.argocd.argoproj.io"
	FinalizerPostDelete = "post-delete-finalizer.argocd.argoproj.io"
	// CleanupSuffix follows a delete hook's finalizer to name the one that removes its hooks.
	CleanupSuffix = "/cleanup"
)

// The destination that means the cluster which this process is configured for.
const (
	InClusterServer = "https://kubernetes.default.svc"
	InClusterName   = "in-cluster"
)

const (
	// Group is the API group of Application and AppProject.
	Group = "argoproj.io"
	// DefaultProject is the project of an Application that names none.
	DefaultProject = "default"
	// FieldManager is the name under which Oars applies objects. It is Argo CD's, so that either
	// controller can take over from the other without a change of field ownership.
	FieldManager = "argocd-controller"
	// StatusManager is the name under which Oars writes Applications, projects and its own objects.
	StatusManager = "oars"
)
