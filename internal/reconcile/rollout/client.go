package rollout

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	kwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/oars-cd/oars/internal/watch"
)

// ErrNoKind says that the cluster has no CRD for policies.
var ErrNoKind = errors.New(`the cluster has no RolloutPolicy CRD: install it with "kubectl apply -f crds/rolloutpolicy.yaml"`)

// PolicyList is a list of policies.
type PolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []Policy `json:"items"`
}

// Client reads and writes policies.
type Client struct {
	rest *rest.RESTClient
	home string
}

// NewClient returns a client that sends its requests through httpClient. home is Oars' own namespace.
func NewClient(config *rest.Config, httpClient *http.Client, home string) (*Client, error) {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypeWithName(GroupVersion.WithKind(Kind), &Policy{})
	scheme.AddKnownTypeWithName(GroupVersion.WithKind(Kind+"List"), &PolicyList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)

	config = rest.CopyConfig(config)
	config.APIPath, config.GroupVersion = "/apis", &GroupVersion
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeJSON, runtime.ContentTypeJSON
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	client, err := rest.RESTClientForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, fmt.Errorf("making a client for %s: %w", Plural, err)
	}
	return &Client{rest: client, home: home}, nil
}

// Get reads one policy.
func (c *Client) Get(ctx context.Context, namespace, name string) (*Rules, error) {
	p := new(Policy)
	switch err := c.rest.Get().Namespace(namespace).Resource(Plural).Name(name).Do(ctx).Into(p); {
	case apierrors.IsNotFound(err) && c.lacksKind(ctx):
		return nil, ErrNoKind
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("namespace %s has no %s %s", namespace, Kind, name)
	case err != nil:
		return nil, fmt.Errorf("reading %s %s: %w", Kind, name, err)
	}
	return Parse(p, c.home), nil
}

// List reads the policies of a namespace, or of all if it is empty. With no CRD the error is ErrNoKind.
func (c *Client) List(ctx context.Context, namespace string) (Set, error) {
	if c.lacksKind(ctx) {
		return nil, ErrNoKind
	}
	var list PolicyList
	if err := c.rest.Get().Namespace(namespace).Resource(Plural).Do(ctx).Into(&list); err != nil {
		return nil, fmt.Errorf("listing %s.%s: %w", Plural, GroupVersion.Group, err)
	}
	all := make(Set, len(list.Items))
	for i := range list.Items {
		all[i] = Parse(&list.Items[i], c.home)
	}
	return all, nil
}

// lacksKind asks what anybody may ask, while a list that is not permitted fails alike with and without the CRD.
func (c *Client) lacksKind(ctx context.Context) bool {
	return apierrors.IsNotFound(c.rest.Get().Do(ctx).Error())
}

// WriteStatus stores a status, unless the policy has changed since it was read.
func (c *Client) WriteStatus(ctx context.Context, read *Policy, status Status) error {
	next := *read
	next.Status = status
	return c.rest.Put().Namespace(read.Namespace).Resource(Plural).Name(read.Name).SubResource("status").
		Param("fieldManager", "oars").SetHeader("Accept", "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json").
		Body(&next).Do(ctx).Error()
}

// Send stores a person's request.
func (c *Client) Send(ctx context.Context, p *Policy, request Request) error {
	var patch metav1.PartialObjectMetadata
	patch.Annotations = map[string]string{request.annotation: request.value}
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	return c.rest.Patch(types.MergePatchType).Namespace(p.Namespace).Resource(Plural).Name(p.Name).Body(body).Do(ctx).Error()
}

func (c *Client) listWatch(namespace string) *cache.ListWatch {
	return &cache.ListWatch{
		ListWithContextFunc: cache.NewListWatchFromClient(c.rest, Plural, namespace, fields.Everything()).ListWithContextFunc,
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (kwatch.Interface, error) {
			options.Watch = true
			request := c.rest.Get().Namespace(namespace).Resource(Plural).VersionedParams(&options, metav1.ParameterCodec)
			return watch.Stream(ctx, request, func(_ kwatch.EventType, object []byte) (runtime.Object, error) {
				p := new(Policy)
				return p, p.UnmarshalJSON(object)
			})
		},
	}
}

// awaitKind returns nil once the CRD may be there.
func (c *Client) awaitKind(ctx context.Context) error {
	events, err := c.rest.Get().AbsPath("/apis/apiextensions.k8s.io/v1/customresourcedefinitions").
		Param("fieldSelector", "metadata.name="+Plural+"."+GroupVersion.Group).Param("watch", "true").Stream(ctx)
	if err != nil {
		return err
	}
	defer events.Close()
	return json.NewDecoder(events).Decode(new(json.RawMessage))
}
