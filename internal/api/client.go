package api

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	kwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/oars-cd/oars/internal/watch"
)

// GroupVersion is the API of Application and AppProject.
var GroupVersion = schema.GroupVersion{Group: Group, Version: "v1alpha1"}

const (
	applications    = "applications"
	applicationSets = "applicationsets"
	projects        = "appprojects"
)

// Client reads Applications and AppProjects, and writes what a controller may change in them.
type Client struct {
	rest    *rest.RESTClient
	dropped droppedFields
}

// NewClient returns a client that sends its requests through httpClient.
func NewClient(config *rest.Config, httpClient *http.Client) (*Client, error) {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(GroupVersion, &Application{}, &ApplicationList{}, &AppProject{}, &AppProjectList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)

	config = rest.CopyConfig(config)
	config.APIPath, config.GroupVersion = "/apis", &GroupVersion
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeJSON, runtime.ContentTypeJSON
	config.WarningHandlerWithContext = rest.NoWarnings{} // Those that matter are read from the reply.
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	client, err := rest.RESTClientForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, fmt.Errorf("making a client for Applications: %w", err)
	}
	return &Client{rest: client}, nil
}

// Check returns an error that names the cause unless projects can be listed in the control-plane
// namespace, and Applications in the watched one, which is "" for all.
func (c *Client) Check(ctx context.Context, control, watched string) error {
	for _, list := range [][2]string{{applications, watched}, {projects, control}} {
		plural, namespace := list[0], list[1]
		err := c.rest.Get().Namespace(namespace).Resource(plural).Param("limit", "1").Do(ctx).Error()
		if apierrors.IsNotFound(err) {
			return fmt.Errorf("the cluster has no CRD %s.%s: install it with \"kubectl apply -f crds/\"", plural, Group)
		}
		if err != nil {
			return fmt.Errorf("listing %s.%s: %w", plural, Group, err)
		}
	}
	return nil
}

// Get reads an Application from the API server's storage, not from a cache.
func (c *Client) Get(ctx context.Context, namespace, name string) (*Application, error) {
	result := c.rest.Get().Namespace(namespace).Resource(applications).Name(name).Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	data, _ := result.Raw()
	app := new(Application)
	if err := app.UnmarshalJSON(data); err != nil {
		return nil, fmt.Errorf("reading Application %s/%s: %w", namespace, name, err)
	}
	c.dropped.learnFromStored(&app.Status)
	return app, nil
}

// SetStands reports whether the ApplicationSet that owns an Application exists, and is not being deleted.
func (c *Client) SetStands(ctx context.Context, namespace string, owner metav1.OwnerReference) (bool, error) {
	var set metav1.PartialObjectMetadata
	result := c.rest.Get().Namespace(namespace).Resource(applicationSets).Name(owner.Name).Do(ctx)
	err := result.Error()
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	if data, _ := result.Raw(); err == nil {
		err = json.Unmarshal(data, &set)
	}
	if err != nil {
		return false, fmt.Errorf("reading ApplicationSet %s/%s: %w", namespace, owner.Name, err)
	}
	return set.UID == owner.UID && set.DeletionTimestamp == nil, nil
}

// Applications lists and watches the Applications of a namespace, or of all if it is empty.
func (c *Client) Applications(namespace string) *cache.ListWatch {
	source := cache.NewListWatchFromClient(c.rest, applications, namespace, fields.Everything())
	return &cache.ListWatch{
		ListWithContextFunc: source.ListWithContextFunc,
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (kwatch.Interface, error) {
			options.Watch = true
			request := c.rest.Get().Namespace(namespace).Resource(applications).VersionedParams(&options, metav1.ParameterCodec)
			return watch.Stream(ctx, request, func(_ kwatch.EventType, object []byte) (runtime.Object, error) {
				app := new(Application)
				return app, app.UnmarshalJSON(object)
			})
		},
	}
}

// Projects lists and watches the AppProjects of a namespace.
func (c *Client) Projects(namespace string) *cache.ListWatch {
	return cache.NewListWatchFromClient(c.rest, projects, namespace, fields.Everything())
}

// Write stores what changed from stored to next in the status, operation, annotations and
// finalizers, and leaves next as it was stored. It fails with a conflict unless the
// Application is still at stored's resourceVersion. With no change it sends nothing.
func (c *Client) Write(ctx context.Context, stored, next *Application) (wrote bool, err error) {
	c.TrimToCRD(&next.Status)
	changes := diff(stored, next)
	if len(changes) == 0 {
		return false, nil
	}
	reply, err := c.patch(ctx, applications, &stored.ObjectMeta, changes)
	if err != nil {
		return false, err
	}
	next.ResourceVersion = reply
	c.TrimToCRD(&next.Status) // The reply may have named a field.
	return true, nil
}

// SetProjectFinalizers replaces a project's finalizers, unless the project has changed.
func (c *Client) SetProjectFinalizers(ctx context.Context, project *AppProject, finalizers []string) error {
	_, err := c.patch(ctx, projects, &project.ObjectMeta, []change{setFinalizers(finalizers)})
	return err
}

// patch sends changes under the object's resourceVersion, and returns the new one.
func (c *Client) patch(ctx context.Context, plural string, meta *metav1.ObjectMeta, changes []change) (string, error) {
	changes = append([]change{set("/metadata/resourceVersion", meta.ResourceVersion)}, changes...)
	result := c.rest.Patch("application/json-patch+json").Namespace(meta.Namespace).Resource(plural).Name(meta.Name).
		Param("fieldManager", StatusManager).Param("fieldValidation", "Warn").
		SetHeader("Accept", "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json").
		Body(encode(changes)).Do(ctx)
	if err := result.Error(); err != nil {
		return "", err
	}
	c.dropped.learnFromWarnings(result.Warnings())
	var reply struct {
		Metadata struct {
			ResourceVersion string `json:"resourceVersion"`
		} `json:"metadata"`
	}
	data, _ := result.Raw()
	if err := Decode(data, &reply); err != nil {
		return "", fmt.Errorf("reading the reply to a write of %s/%s: %w", meta.Namespace, meta.Name, err)
	}
	return reply.Metadata.ResourceVersion, nil
}
