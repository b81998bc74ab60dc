package compare

import (
	"context"
	"errors"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/kube/cluster"
)

// parallelDryRuns is how many of one Application's objects the server is asked about at once. It is well above
// the number that a sync writes at once, since a change is asked about both before and after it.
const parallelDryRuns = 32

// errVersionNotServed is the lot of a target in a version that its CRD has yet to gain.
var errVersionNotServed = errors.New("the cluster does not serve this version of the kind")

// prediction is the reply to a dry run, whole and as trimmed for comparison.
type prediction struct {
	reply, trimmed tree
	err            error
}

// predictOnServer makes one dry run, however often it is called.
func (f *differ) predictOnServer(ctx context.Context) *prediction {
	if f.predicted == nil {
		f.predicted = new(prediction)
		if f.predicted.reply, f.predicted.err = f.sendDryRun(ctx); f.predicted.err == nil {
			f.predicted.trimmed, f.predicted.err = f.trimLive(f.predicted.reply)
		}
	}
	return f.predicted
}

func (f *differ) sendDryRun(ctx context.Context) (reply tree, _ error) {
	if _, served := f.subject.Discovery.Exact(f.target.object.GroupVersionKind()); !served && f.DefinesKindOf(f.target.key) {
		return nil, errVersionNotServed
	}
	encoded, err := f.dryRun.Run(ctx, f.target.object.DeepCopy(), api.FieldManager)
	if err == nil {
		err = api.DecodeObjects([]byte(encoded), &reply)
	}
	if err != nil {
		return nil, f.redactError("server-side dry run", err)
	}
	return reply, nil
}

// askServer judges the reply to a dry run. The verdict is remembered for as long as the question, the
// target, the live object and the rules for ignoring fields stay the same.
func (f *differ) askServer(ctx context.Context, question string, judge func(*prediction) path) (path, error) {
	f.fleeting = true
	owners := []any{}
	for _, entry := range list(f.live.Object, "metadata", "managedFields") {
		if text(entry, "subresource") != "status" {
			owners = append(owners, at(entry, "manager"), at(entry, "operation"), at(entry, "fieldsV1"))
		}
	}
	key := digest([]any{question, string(f.live.GetUID()), f.target.object.Object, f.pair.target, f.pair.live, owners, f.ignored.String()})
	if pointer, ok := f.verdicts.get(ctx, key); ok {
		field, _ := parsePointer(pointer)
		return field, nil
	}
	predicted := f.predictOnServer(ctx)
	if predicted.err != nil {
		return nil, predicted.err
	}
	field := judge(predicted)
	// A difference from a later version of the object says nothing lasting about this one.
	if field == nil || text(predicted.reply, "metadata", "resourceVersion") == f.live.GetResourceVersion() {
		f.verdicts.add(key, field.String())
	}
	return field, nil
}

// serverSideDiff compares the live object with the server's own prediction. Unless the changes of
// webhooks are to count, it looks only at the fields that a sync owns before or after.
func (f *differ) serverSideDiff(ctx context.Context) (path, error) {
	if f.dryRun == nil {
		return nil, errors.New("ServerSideDiff=true needs a connection to the cluster")
	}
	if f.compareOption("IncludeMutationWebhook=true") {
		return f.askServer(ctx, "all", func(predicted *prediction) path {
			field, _ := firstDifference(f.pair.live, predicted.trimmed)
			return field
		})
	}
	return f.askServer(ctx, "owned", func(predicted *prediction) path {
		owned := ownFields(predicted.reply, operationApply).union(ownFields(f.live.Object, operationApply))
		field, _ := firstDifference(owned.project(f.pair.live), owned.project(predicted.trimmed))
		return field
	})
}

// confirmServerSide asks the server only about what is not a known default. If it may not ask, or the
// server refuses the target, the candidate counts as drift.
func (f *differ) confirmServerSide(ctx context.Context, question string, candidates []candidate) (path, error) {
	candidates = f.beyondDefaults(candidates)
	if len(candidates) == 0 {
		return nil, nil
	}
	if f.dryRun == nil {
		return candidates[0].path, nil
	}
	field, err := f.askServer(ctx, question, func(predicted *prediction) path { return firstChanged(candidates, f.pair.live, predicted.trimmed) })
	if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) || IsSchemaMismatch(err) || errors.Is(err, errVersionNotServed) {
		return candidates[0].path, nil
	}
	return field, err
}

// IsSchemaMismatch recognises the refusal of a server-side apply for an unknown field, a wrong type or a
// repeated key. It has the code 500 and no reason.
func IsSchemaMismatch(err error) bool {
	return err != nil && strings.Contains(err.Error(), "failed to create typed patch object")
}

// canDoWithoutServer reports whether an object whose dry run has failed is compared without one. A
// ComparisonError stops every sync, also the one that would bring the object's new CRD, recreate it or
// remove what stands in its way. So only those who asked for server-side diff get one, and only for a
// denial that a sync would meet too.
func (f *differ) canDoWithoutServer(err error) bool {
	switch {
	case errors.Is(err, errVersionNotServed):
		return true
	case !errors.As(err, new(apierrors.APIStatus)) || cluster.Transient(err) || apierrors.IsUnauthorized(err):
		return false
	case !f.wantsServerSideDiff():
		return true
	case strings.Contains(err.Error(), " denied "): // by a webhook or an admission policy
		return f.method == replaced || f.options.Force || f.DefinesKindOf(f.target.key)
	}
	return !apierrors.IsForbidden(err)
}

// DefinesKindOf reports whether the Application has the CRD of an object.
func (d *Desired) DefinesKindOf(key api.Key) bool {
	return slices.ContainsFunc(d.targets, func(t *target) bool {
		spec := t.object.Object["spec"]
		return t.key.GroupKind() == kindCRD && text(spec, "group") == key.Group && text(spec, "names", "kind") == key.Kind
	})
}
