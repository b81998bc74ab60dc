package mirror

import (
	"fmt"
	"log/slog"
	"sync/atomic"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/settings"
	"github.com/oars-cd/oars/internal/kube/compare"
	"github.com/oars-cd/oars/statecache/internal/protocol"
	"github.com/oars-cd/oars/statecache/tree"
)

// examiner works out what an object means. That can take long, so it runs outside the store's lock.
type examiner struct {
	options *Options
	rules   atomic.Pointer[compare.Rules]
	// overrides are those in the rules. Only Mirror.Update uses them.
	overrides map[string]settings.Override
	log       *slog.Logger
}

func newExaminer(options *Options, log *slog.Logger) *examiner {
	ex := &examiner{options: options, overrides: options.Settings.Resources.Overrides, log: log}
	ex.rules.Store(compare.NewRules(options.Settings))
	return ex
}

// observation is an object with what was worked out about it.
type observation struct {
	*object
	app      string
	runs     bool // the mirror is to keep a slice for app
	parents  []tree.Parent
	treeInfo *treeInfo
	used     bool // the object was in a slice when it was examined
	shown    bool // it may be shown in a tree though it has no owner and is in no slice
	// lacksBody says that the object is to be examined, but only its metadata is at hand.
	lacksBody bool
	state     *state
	field     string
}

func (ex *examiner) identify(r *observation) {
	outer := r.outer()
	if r.parents = tree.ParentsOf(outer); len(r.parents) > 0 {
		return
	}
	if instance := ex.rules.Load().Tracker.Owner(outer); instance != "" {
		r.app = api.IDOfInstance(instance, ex.options.Settings.Namespace)
		r.runs = ex.options.Apps(r.app)
	}
}

// examine decodes an object that is in a slice, or may be in a tree. One that cannot be examined
// gets no state, so each change to it triggers.
func (ex *examiner) examine(r *observation, before *state) {
	defer func() {
		if cause := recover(); cause != nil {
			ex.log.Error("Recovered from a panic", "object", r.key.Describe(), "error", fmt.Sprint(cause))
		}
	}()
	node := tree.Describe(r.forTree(), r.parents, ex.options.Trees, ex.options.Settings.Labels.Resource)
	var claims []string
	if r.used || ex.options.Trees || isStatefulSet(r.key) {
		obj, err := protocol.Decode(r.key, r.version, r.raw)
		if err != nil {
			ex.log.Warn("Could not decode an object", "object", r.key.Describe(), "error", err)
			return
		}
		rules := ex.rules.Load()
		node.Health, claims = tree.HealthOf(rules, obj), compare.ClaimPrefixes(obj)
		if r.used {
			r.state, r.field = stateOf(rules, obj, node.Health, before)
		}
	}
	r.treeInfo = treeInfoOf(node, claims, ex.options.Trees)
	if ex.options.Trees && isHost(r.key) {
		r.treeInfo.host = tree.DescribeHost(r.forTree(), ex.options.Settings.Labels.Node)
	}
}
