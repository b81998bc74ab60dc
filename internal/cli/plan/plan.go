// Package plan says what a checkout changes in a whole fleet, with no cluster.
//
// It finds the fleet twice, at the base and in the checkout (discover.go). It works out from the files alone
// what each Application can read (reach.go), renders those whose inputs differ (render.go), and compares the
// two renders (compare.go). What it cannot work out it names.
//
// The checkout is not trusted. Its files are rendered in the sandbox, with no credentials, and may fetch only
// from servers that the base uses.
package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/config/redact"
	"github.com/oars-cd/oars/internal/kube/cluster"
	"github.com/oars-cd/oars/internal/manifests/appset"
	"github.com/oars-cd/oars/internal/manifests/checkout"
	"github.com/oars-cd/oars/internal/reconcile/evaluate"
)

// Options says what to plan.
type Options struct {
	Checkout *checkout.Checkout
	Base     checkout.Revision
	// Branch is the one that the change goes into. By default it is the base's.
	Branch string
	// DefaultBranch is the one that HEAD means. By default a remote of the checkout tells.
	DefaultBranch string
	// URLs are spellings of the checkout's repository, beside those of its remotes.
	URLs []string
	// Hosts may be fetched from, beside those that the base uses. "*" is any.
	Hosts []string
	// Skip holds patterns for the names of what may fail without making the plan an error.
	Skip []string
	// Namespace is Oars' own. By default the checkout's manifests tell.
	Namespace string
	// Deployed, if not nil, are a cluster's objects, which the search then starts from in place of the files.
	Deployed []*unstructured.Unstructured
	// Unread names what the cluster did not let the user list.
	Unread    []Problem
	Discovery *cluster.Discovery
	Evaluator *evaluate.Evaluator
}

// planner is the work on one plan.
type planner struct {
	Options
	base, head *side
	expander   *appset.Expander
	addresses  []checkout.Address
	// branches are the values of targetRevision that the change reaches.
	branches []string
	// detached says that nothing tells which branch the change is for, so that branches is a guess.
	detached bool
	// renders holds a func() rendering by the digest of its inputs, and servers those that the base uses.
	renders, servers sync.Map
}

// Make returns the plan. What goes wrong with a part of the fleet is in the plan, and no error.
func Make(ctx context.Context, o Options) (*Plan, error) {
	target := strings.TrimPrefix(cmp.Or(o.Branch, o.Base.Branch), "refs/heads/")
	defaultBranch, current := cmp.Or(o.DefaultBranch, o.Checkout.DefaultBranch()), o.Checkout.CurrentBranch()
	p := &planner{Options: o, branches: followedBranches(target, defaultBranch, current), detached: target == "" && current == ""}
	for _, url := range slices.Concat(o.Checkout.URLs, o.URLs) {
		address := checkout.ParseAddress(url)
		p.addresses = append(p.addresses, address)
		p.servers.Store(address.Server(), true)
	}
	if len(p.addresses) == 0 {
		return nil, errors.New("the checkout has no remote to say which repository it is: give --repo-url")
	}
	tree, err := o.Checkout.Tree(o.Base)
	if err != nil {
		return nil, err
	}
	if p.expander, err = appset.NewExpander(); err != nil {
		return nil, err
	}
	defer p.expander.Close()
	scans := new(sync.Map)
	p.base = p.newSide(files{tree, scans}, nil)
	p.head = p.newSide(files{o.Checkout.Files, scans}, p.base)
	p.Namespace = cmp.Or(p.Namespace, likelyNamespace(slices.Concat(p.base.seeds, p.head.seeds)))
	for _, url := range p.base.scan(".").urls {
		p.trust(url)
	}

	// A file that an Application renders on one side is not one that a person applies on the other.
	before := p.base.discover(ctx, nil)
	after := p.head.discover(ctx, before.superseded)
	for strays := after.straysFrom(before); len(strays) > 0; strays = after.straysFrom(before) {
		maps.Copy(p.head.strays, strays)
		after = p.head.discover(ctx, before.superseded)
	}
	if taken := after.takenFiles(before); len(taken) > 0 {
		maps.Copy(taken, before.superseded)
		before = p.base.discover(ctx, taken)
	}
	if err := cmp.Or(ctx.Err(), p.checkFound(before, after)); err != nil {
		return nil, err
	}
	plan := p.compare(ctx, before, after)
	return plan, ctx.Err()
}

// followedBranches takes a change that names no branch to be for the default one, and for the one that is checked out.
func followedBranches(target, defaultBranch, current string) []string {
	switch {
	case target != "" && defaultBranch != "" && target != defaultBranch:
		return []string{target}
	case target != "":
		return []string{"HEAD", target}
	}
	branches := []string{"HEAD", defaultBranch}
	if defaultBranch == "" {
		branches = []string{"HEAD", "main", "master"}
	}
	if current != "" && !slices.Contains(branches, current) {
		branches = append(branches, current)
	}
	return branches
}

func (p *planner) isOwn(url string) bool {
	return !strings.HasPrefix(url, "oci://") && slices.ContainsFunc(p.addresses, checkout.ParseAddress(url).Same)
}

// follows reports whether a source will have the change once that is merged.
func (p *planner) follows(s api.Source) bool {
	return s.Chart == "" && slices.Contains(p.branches, s.FollowedRef()) && p.isOwn(s.RepoURL)
}

// checkFound refuses to report no change when it has not found the fleet, or which repository this is.
func (p *planner) checkFound(before, after *fleet) error {
	if len(before.definitions)+len(after.definitions)+len(after.failures) == 0 {
		return errors.New("found no Application or ApplicationSet: if they are kept in another repository, give --from-cluster")
	}
	var likely string
	for _, m := range slices.Concat(before.sortedApps(), after.sortedApps()) {
		for _, s := range m.app.Spec.AllSources() {
			if p.isOwn(s.RepoURL) {
				return nil
			}
			if _, err := p.head.Lstat(s.Path); err == nil && s.Chart == "" && strings.Trim(s.Path, "./") != "" {
				likely = cmp.Or(likely, s.RepoURL)
			}
		}
	}
	if likely != "" {
		return fmt.Errorf("no Application names a remote of the checkout: if it is %s, say so with --repo-url", redact.URL(likely))
	}
	return nil
}
