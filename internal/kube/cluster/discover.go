package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	apidiscovery "k8s.io/api/apidiscovery/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/oars-cd/oars/internal/api"
)

// acceptAggregated asks for all groups in one answer. Both versions have the same shape.
const acceptAggregated = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList," +
	"application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json"

// groupLimit keeps one dead aggregated API from holding up a discovery that goes group by group.
const groupLimit = 5 * time.Second

// usualVerbs is shared by the resources that have them, as nearly all do.
var usualVerbs = []string{"create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"}

// served is one version of one API group.
type served struct {
	schema.GroupVersion
	resources []Resource
	failed    bool
}

// index is the answer to /api or /apis, in the aggregated form or in either older one.
type index struct {
	Items    []apidiscovery.APIGroupDiscovery `json:"items"`
	Groups   []metav1.APIGroup                `json:"groups"`
	Versions []string                         `json:"versions"`
}

// Discover asks the server what it serves. A group that fails keeps its entries from previous, which
// may be nil, and is named in Failed. If nothing has changed, the result is previous itself.
func (c *Cluster) Discover(ctx context.Context, previous *Discovery) (*Discovery, error) {
	var known etags
	if previous != nil {
		known = *cmp.Or(previous.etags.Load(), &known)
	}
	found, err := c.discover(ctx, previous, known)
	if err != nil {
		return nil, fmt.Errorf("discovering cluster %s: %w", c.Server, err)
	}
	return found, nil
}

// etags are those of the aggregated answers to /api and /apis, or "".
type etags struct{ core, groups string }

// root is what /api or /apis serves.
type root struct {
	versions []served
	etag     string
	// unchanged says that the ETag which was sent still holds, and versions is then empty.
	unchanged bool
}

func (c *Cluster) discover(ctx context.Context, previous *Discovery, known etags) (*Discovery, error) {
	var (
		serverVersion string
		core, groups  root
	)
	calls, each := errgroup.WithContext(ctx)
	calls.Go(func() (err error) { serverVersion, err = c.Version(each); return err })
	calls.Go(func() (err error) { core, err = c.discoverRoot(each, "/api", known.core); return err })
	calls.Go(func() (err error) { groups, err = c.discoverRoot(each, "/apis", known.groups); return err })
	switch err := calls.Wait(); {
	case err != nil:
		return nil, err
	case core.unchanged && groups.unchanged && serverVersion == previous.Version:
		return previous, nil
	case core.unchanged || groups.unchanged:
		return c.discover(ctx, previous, etags{})
	case len(core.versions) == 0:
		return nil, errors.New("it has no core API, so it is no Kubernetes API server")
	}
	found := assemble(serverVersion, append(core.versions, groups.versions...), previous)
	if core.etag != "" && groups.etag != "" {
		found.etags.Store(&etags{core.etag, groups.etag})
	} else {
		found.etags.Store(nil)
	}
	return found, nil
}

// assemble takes the versions of each group in order of preference.
func assemble(serverVersion string, versions []served, previous *Discovery) *Discovery {
	next := &Discovery{Version: serverVersion}
	for _, v := range versions {
		if v.failed {
			if next.Failed == nil {
				next.Failed = map[string]string{}
			}
			next.Failed[v.Group] = fmt.Sprintf("the API %s is registered but does not answer", v.GroupVersion)
			if kept := previous.resourcesOf(v.GroupVersion); len(kept) > 0 {
				v.resources = kept
			}
		}
		next.Resources = append(next.Resources, v.resources...)
	}
	slices.SortStableFunc(next.Resources, func(a, b Resource) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Kind, b.Kind))
	})
	if previous != nil && previous.Version == next.Version && maps.Equal(previous.Failed, next.Failed) &&
		reflect.DeepEqual(previous.Resources, next.Resources) {
		return previous
	}
	return next
}

func (c *Discovery) resourcesOf(gv schema.GroupVersion) (found []Resource) {
	if c == nil {
		return nil
	}
	for _, r := range c.Resources {
		if r.Group == gv.Group && r.Version == gv.Version {
			found = append(found, r)
		}
	}
	return found
}

func (c *Cluster) discoverRoot(ctx context.Context, path, etag string) (root, error) {
	transport := &conditional{next: c.HTTP.Transport, path: path, sent: etag}
	client, err := rest.UnversionedRESTClientForConfigAndClient(dynamic.ConfigFor(c.Config), &http.Client{Transport: transport, CheckRedirect: stay})
	if err != nil {
		return root{}, err
	}
	var answer index
	switch err := getJSON(ctx, client, path, acceptAggregated, &answer); {
	case transport.unchanged:
		return root{unchanged: true}, nil
	case err != nil:
		return root{}, err
	case len(answer.Items) > 0:
		return root{versions: answer.aggregated(), etag: transport.received}, nil
	}
	versions := answer.listed()
	var calls errgroup.Group
	calls.SetLimit(16)
	for i := range versions {
		calls.Go(func() error {
			versions[i].failed = versions[i].fetch(ctx, client, path) != nil
			return ctx.Err()
		})
	}
	return root{versions: versions}, calls.Wait()
}

// conditional sends and receives the ETag of one path, since a rest.Request shows no header of an answer.
type conditional struct {
	next           http.RoundTripper
	path           string
	sent, received string
	unchanged      bool
}

func (c *conditional) RoundTrip(request *http.Request) (*http.Response, error) {
	if !strings.HasSuffix(request.URL.Path, c.path) {
		return c.next.RoundTrip(request)
	}
	if c.sent != "" {
		request = request.Clone(request.Context())
		request.Header.Set("If-None-Match", c.sent)
	}
	response, err := c.next.RoundTrip(request)
	if err == nil {
		c.received, c.unchanged = response.Header.Get("ETag"), c.sent != "" && response.StatusCode == http.StatusNotModified
	}
	return response, err
}

func (x *index) aggregated() (versions []served) {
	for _, group := range x.Items {
		for _, v := range group.Versions {
			s := served{
				GroupVersion: schema.GroupVersion{Group: group.Name, Version: v.Version},
				failed:       v.Freshness == apidiscovery.DiscoveryFreshnessStale,
			}
			for _, r := range v.Resources {
				// An entry with no kind only holds subresources.
				if r.ResponseKind != nil && r.ResponseKind.Kind != "" {
					s.add(r.ResponseKind.Kind, r.Resource, r.Scope == apidiscovery.ScopeNamespace, r.Verbs)
				}
			}
			versions = append(versions, s)
		}
	}
	return versions
}

// listed gives the versions, still without resources, of a server that has no aggregated discovery.
func (x *index) listed() (versions []served) {
	for _, v := range x.Versions {
		versions = append(versions, served{GroupVersion: schema.GroupVersion{Version: v}})
	}
	for _, group := range x.Groups {
		first := len(versions)
		for _, v := range group.Versions {
			at := len(versions)
			if v.Version == group.PreferredVersion.Version {
				at = first
			}
			versions = slices.Insert(versions, at, served{GroupVersion: schema.GroupVersion{Group: group.Name, Version: v.Version}})
		}
	}
	return versions
}

func (s *served) fetch(ctx context.Context, client rest.Interface, root string) error {
	ctx, cancel := context.WithTimeout(ctx, groupLimit)
	defer cancel()
	var list metav1.APIResourceList
	if err := getJSON(ctx, client, root+"/"+s.String(), "application/json", &list); err != nil {
		return err
	}
	for _, r := range list.APIResources {
		if !strings.Contains(r.Name, "/") {
			s.add(r.Kind, r.Name, r.Namespaced, r.Verbs)
		}
	}
	return nil
}

func (s *served) add(kind, plural string, namespaced bool, verbs []string) {
	verbs = slices.Sorted(slices.Values(verbs))
	if slices.Equal(verbs, usualVerbs) {
		verbs = usualVerbs
	}
	s.resources = append(s.resources, Resource{Group: s.Group, Version: s.Version, Kind: kind, Plural: plural, Namespaced: namespaced, Verbs: verbs})
}

func getJSON[T any](ctx context.Context, client rest.Interface, path, accept string, into *T) error {
	data, err := client.Get().AbsPath(path).SetHeader("Accept", accept).DoRaw(ctx)
	if err == nil {
		err = api.Decode(data, into)
	}
	if err != nil {
		return fmt.Errorf("reading %s: %w", path, err)
	}
	return nil
}
