package seal

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/oars-cd/oars/internal/wake"
	"github.com/oars-cd/oars/internal/watch"
)

// The Secret that holds the key, and the entry in it.
const (
	SecretName = "oars-seal"
	SecretKey  = "key"
)

const (
	loadLimit  = 30 * time.Second
	firstRetry = time.Second
	lastRetry  = time.Minute
)

// Keep returns a Sealer with the key of the namespace's Secret, which the first process creates.
// Until ctx ends, the Sealer follows a key that is replaced, and a Secret that is deleted is made
// again with a new key. While the Secret is malformed, the last key stays in use.
func Keep(ctx context.Context, config *rest.Config, httpClient *http.Client, namespace string, logger *slog.Logger) (*Sealer, error) {
	client, err := watch.CoreClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	k := &keeper{client: client, namespace: namespace, logger: logger, sealer: new(Sealer)}
	if err := k.load(ctx); err != nil {
		return nil, err
	}
	changes := signal(wake.New())
	secret := cache.NewListWatchFromClient(client, "secrets", namespace, fields.OneTermEqualSelector("metadata.name", SecretName))
	go cache.NewNamedReflector(SecretName, watch.Guard(secret, watch.DefaultSilence), &corev1.Secret{}, changes, 0).RunWithContext(ctx)
	go k.follow(ctx, changes)
	return k.sealer, nil
}

type keeper struct {
	client    rest.Interface
	namespace string
	logger    *slog.Logger
	sealer    *Sealer
}

// follow reads the Secret after each change instead of believing the event, which may be older than
// the key in use.
func (k *keeper) follow(ctx context.Context, changes signal) {
	var retry <-chan time.Time
	pause := firstRetry
	for {
		select {
		case <-ctx.Done():
			return
		case <-changes:
		case <-retry:
		}
		before := k.sealer.KeyID()
		if err := k.load(ctx); err != nil {
			if ctx.Err() == nil {
				k.logger.Error("The last sealing key stays in use", "error", err)
			}
			retry, pause = time.After(pause), min(2*pause, lastRetry)
			continue
		}
		retry, pause = nil, firstRetry
		if id := k.sealer.KeyID(); id != before {
			k.logger.Warn("The sealing key was replaced, so what Redis holds will be built again", "key", id)
		}
	}
}

func (k *keeper) load(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, loadLimit)
	defer cancel()
	secret, err := ReadOrCreate(ctx, k.client, k.namespace, SecretName, SecretKey, newKey())
	if err != nil {
		return fmt.Errorf("getting the sealing key from Secret %s/%s: %w", k.namespace, SecretName, err)
	}
	if err := k.sealer.SetKey(secret.Data[SecretKey]); err != nil {
		return fmt.Errorf("the entry %q of Secret %s/%s is malformed: %w; delete the Secret and Oars will make a new one",
			SecretKey, k.namespace, SecretName, err)
	}
	return nil
}

// ReadOrCreate returns a Secret, which it creates with one entry if it is missing. The API server
// chooses among processes that do so at once.
func ReadOrCreate(ctx context.Context, client rest.Interface, namespace, name, key string, value []byte) (*corev1.Secret, error) {
	for {
		secret := new(corev1.Secret)
		err := client.Get().Namespace(namespace).Resource("secrets").Name(name).Do(ctx).Into(secret)
		if !apierrors.IsNotFound(err) {
			return secret, err
		}
		fresh := &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"app.kubernetes.io/managed-by": "oars"}},
			Data:       map[string][]byte{key: value},
		}
		err = client.Post().Namespace(namespace).Resource("secrets").Body(fresh).Do(ctx).Into(secret)
		if !apierrors.IsAlreadyExists(err) {
			return secret, err
		}
	}
}

// signal is a cache.ReflectorStore that keeps nothing, and only says that something happened.
type signal wake.Signal

func (s signal) Add(any) error               { return s.Resync() }
func (s signal) Update(any) error            { return s.Resync() }
func (s signal) Delete(any) error            { return s.Resync() }
func (s signal) Replace([]any, string) error { return s.Resync() }

func (s signal) Resync() error {
	wake.Signal(s).Raise()
	return nil
}
