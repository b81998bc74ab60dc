package tasks

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/kube/compare"
)

// taker is the Application that an object is now marked for. app is nil if there is none on this cluster.
type taker struct {
	app    *api.Application
	unread bool
}

// wantedBy reports whether the Application that has taken an object still wants it. Not knowing counts as yes.
func (t *task) wantedBy(ctx context.Context, id string, key api.Key) bool {
	other, known := t.takers[id]
	if !known {
		other = t.readTaker(ctx, id)
		t.takers[id] = other
	}
	wanted := other.unread || other.app != nil && compare.Wants(other.app, key)
	if wanted {
		t.next.recheck("Application " + id + " to give up what it took over")
	}
	return wanted
}

func (t *task) readTaker(ctx context.Context, id string) taker {
	namespace, name := splitID(id)
	if !t.opts.Fleet.Covers(namespace) || len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) > 0 {
		return taker{} // A mark can say anything.
	}
	app, err := t.opts.Applications.Get(ctx, namespace, name)
	if apierrors.IsNotFound(err) {
		return taker{}
	} else if err != nil {
		t.log.Warn("the Application that has taken an object over cannot be read, so it keeps the object", "taker", id, "error", err)
		return taker{unread: true}
	}
	if destination, err := t.subject.Settings.Cluster(app.Spec.Destination); err != nil || destination.Server != t.subject.Scope.Cluster.Server {
		return taker{}
	}
	return taker{app: app}
}
