package mirror

import (
	"context"
	"errors"
	"fmt"
	"path"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/kube/cluster"
	"github.com/oars-cd/oars/internal/watch"
	"github.com/oars-cd/oars/statecache/tree"
)

// object is an object as the API server sent it, with only its metadata decoded. Most objects of a
// cluster need no more, and the bytes go to Redis as they are.
type object struct {
	key        api.Key
	version    string // of the API
	meta       metadata
	secretType any // a Secret's can imply an owner
	raw        []byte
	partial    bool // raw holds only the metadata
	gone       bool
}

type metadata struct {
	Name              string            `json:"name"`
	Namespace         string            `json:"namespace"`
	UID               string            `json:"uid"`
	ResourceVersion   string            `json:"resourceVersion"`
	Generation        int64             `json:"generation"`
	CreationTimestamp time.Time         `json:"creationTimestamp"`
	Labels            map[string]string `json:"labels"`
	Annotations       map[string]string `json:"annotations"`
	OwnerReferences   []any             `json:"ownerReferences"`
}

// outer holds enough of the object to tell its mark and its owners.
func (o *object) outer() *unstructured.Unstructured {
	loose := func(values map[string]string) map[string]any {
		out := make(map[string]any, len(values))
		for name, value := range values {
			out[name] = value
		}
		return out
	}
	meta := map[string]any{
		"name": o.key.Name, "namespace": o.key.Namespace,
		"labels": loose(o.meta.Labels), "annotations": loose(o.meta.Annotations),
	}
	if len(o.meta.OwnerReferences) > 0 {
		meta["ownerReferences"] = o.meta.OwnerReferences
	}
	obj := &unstructured.Unstructured{Object: map[string]any{"metadata": meta, "type": o.secretType}}
	obj.SetGroupVersionKind(o.key.GroupKind().WithVersion(o.version))
	return obj
}

func (o *object) forTree() *tree.Object {
	return &tree.Object{Key: o.key, UID: o.meta.UID, Created: o.meta.CreationTimestamp, Labels: o.meta.Labels, Annotations: o.meta.Annotations, Raw: o.raw}
}

// payload carries an event or the end of a page through interfaces that were made for decoded
// objects. It is never copied.
type payload struct {
	object *object
	list   metav1.ListMeta
}

func (*payload) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

func (p *payload) GetResourceVersion() string { return p.object.meta.ResourceVersion }

func (p *payload) DeepCopyObject() runtime.Object { return p }

// endpoint lists, watches and gets one kind, in one namespace or all.
type endpoint struct {
	connection *atomic.Pointer[connection]
	resource   cluster.Resource
	namespace  string
}

func (e endpoint) request(namespace string, options *metav1.ListOptions) *rest.Request {
	prefix := "/api"
	if e.resource.Group != "" {
		prefix = path.Join("/apis", e.resource.Group)
	}
	request := e.connection.Load().client.Get().AbsPath(prefix, e.resource.Version).NamespaceIfScoped(namespace, namespace != "").
		Resource(e.resource.Plural).SetHeader("Accept", "application/json").MaxRetries(0)
	if options != nil {
		request = request.SpecificallyVersionedParams(options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
	}
	return request
}

func (e endpoint) parse(raw []byte) (*object, error) {
	var outer struct {
		Metadata metadata `json:"metadata"`
		Type     any      `json:"type"`
	}
	if err := api.Decode(raw, &outer); err != nil {
		return nil, fmt.Errorf("decoding a %s: %w", e.resource.GroupKind(), err)
	}
	key := api.Key{Group: e.resource.Group, Kind: e.resource.Kind, Namespace: outer.Metadata.Namespace, Name: outer.Metadata.Name}
	return &object{key: key, version: e.resource.Version, meta: outer.Metadata, secretType: outer.Type, raw: raw}, nil
}

// get returns nil for an object that does not exist.
func (e endpoint) get(ctx context.Context, key api.Key) (*object, error) {
	result := e.request(key.Namespace, nil).Name(key.Name).Do(ctx)
	if err := result.Error(); cluster.Absent(err, key.Name) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	raw, _ := result.Raw()
	return e.parse(raw)
}

// listForm is the Accept header of a list.
type listForm string

const (
	wholeObjects listForm = "application/json"
	metadataOnly listForm = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
)

// page decodes one object at a time, so that its memory does not depend on the size of the page.
func (e endpoint) page(ctx context.Context, options metav1.ListOptions, form listForm, each func(*object)) (metav1.ListMeta, error) {
	body, err := e.request(e.namespace, &options).SetHeader("Accept", string(form)).Stream(ctx)
	if err != nil {
		return metav1.ListMeta{}, err
	}
	defer body.Close()
	var list *metav1.ListMeta
	decoder := jsontext.NewDecoder(body, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	err = within(decoder, '{', '}', func() error {
		switch field, err := decoder.ReadToken(); {
		case err != nil:
			return err
		case field.String() == "metadata":
			raw, err := decoder.ReadValue()
			if err != nil {
				return err
			}
			return api.Decode(raw, &list)
		case field.String() == "items":
			return within(decoder, '[', ']', func() error { return e.item(decoder, form, each) })
		}
		return decoder.SkipValue()
	})
	if err == nil && list == nil {
		err = errors.New("it has no metadata")
	}
	if err != nil {
		return metav1.ListMeta{}, fmt.Errorf("reading a list of %s: %w", e.resource.GroupKind(), err)
	}
	return *list, nil
}

func (e endpoint) item(decoder *jsontext.Decoder, form listForm, each func(*object)) error {
	raw, err := decoder.ReadValue()
	if err != nil {
		return err
	}
	obj, err := e.parse(raw.Clone())
	if err == nil {
		obj.partial = form == metadataOnly
		each(obj)
	}
	return err
}

// within calls member for each member of the next object or array, which may be null. One that is
// cut short is an error.
func within(decoder *jsontext.Decoder, opening, closing jsontext.Kind, member func() error) error {
	switch token, err := decoder.ReadToken(); {
	case err != nil || token.Kind() == 'n':
		return err
	case token.Kind() != opening:
		return fmt.Errorf("expected %s", opening)
	}
	for decoder.PeekKind() != closing {
		if err := member(); err != nil {
			return err
		}
	}
	_, err := decoder.ReadToken()
	return err
}

func (e endpoint) watch(ctx context.Context, options metav1.ListOptions) (kwatch.Interface, error) {
	options.Watch = true
	return watch.Stream(ctx, e.request(e.namespace, &options), func(event kwatch.EventType, raw []byte) (runtime.Object, error) {
		obj, err := e.parse(raw)
		if err != nil {
			return nil, err
		}
		obj.gone = event == kwatch.Deleted
		return &payload{object: obj}, nil
	})
}
