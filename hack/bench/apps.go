package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/oars-cd/oars/internal/api"
)

// waitLimit is how long the benchmark waits for something that makes no progress.
const waitLimit = 10 * time.Minute

// appState is the little that the benchmark decodes of an Application, since it shares the cores.
type appState struct {
	Metadata struct {
		Name, ResourceVersion string
		Annotations           map[string]string
	}
	Operation *struct{}
	Status    struct {
		Sync struct {
			Status   api.SyncCode
			Revision string
		}
		Health         struct{ Status api.HealthCode }
		Conditions     []api.Condition
		OperationState *struct {
			Phase     api.Phase
			Message   string
			Operation struct{ InitiatedBy api.Initiator }
		}
	}
}

func (a *appState) answered() bool { return a.Metadata.Annotations[api.AnnotationRefresh] == "" }

func (a *appState) settledAt(revision string) bool {
	state := a.Status.OperationState
	return a.Status.Sync.Status == api.Synced && a.Status.Sync.Revision == revision && a.answered() &&
		a.Operation == nil && (state == nil || state.Phase == api.PhaseSucceeded)
}

// appWatch follows all Applications for the length of a run.
type appWatch struct {
	mu      sync.Mutex
	states  map[string]*appState
	writes  int
	changed chan struct{}
}

func watchApps(ctx context.Context, client rest.Interface, namespace string) *appWatch {
	w := &appWatch{states: map[string]*appState{}, changed: make(chan struct{})}
	go func() {
		for version := "0"; pause(ctx, 100*time.Millisecond) == nil; {
			request := client.Get().AbsPath("/apis", api.GroupVersion.String(), "namespaces", namespace, "applications")
			version = w.follow(ctx, request.Param("watch", "true").Param("resourceVersion", version), version)
		}
	}()
	return w
}

// follow reads one watch, and returns the version to go on from.
func (w *appWatch) follow(ctx context.Context, request *rest.Request, version string) string {
	stream, err := request.Stream(ctx)
	if err != nil {
		return version
	}
	defer stream.Close()
	for decoder := json.NewDecoder(stream); ; {
		var event struct{ Object *appState }
		var mismatch *json.UnmarshalTypeError
		if err := decoder.Decode(&event); errors.As(err, &mismatch) {
			return "0" // The event is an error, whose status is a string: the version is too old.
		} else if err != nil {
			return version
		}
		version = event.Object.Metadata.ResourceVersion
		w.mu.Lock()
		w.states[event.Object.Metadata.Name] = event.Object
		w.writes++
		close(w.changed)
		w.changed = make(chan struct{})
		w.mu.Unlock()
	}
}

func (w *appWatch) written() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.writes
}

func (w *appWatch) snapshot() map[string]*appState {
	w.mu.Lock()
	defer w.mu.Unlock()
	return maps.Clone(w.states)
}

// await returns once each member has met the condition, and says how far it is every ten seconds.
func (w *appWatch) await(ctx context.Context, members []member, met func(*appState) bool) error {
	start, progress := time.Now(), time.NewTicker(10*time.Second)
	defer progress.Stop()
	for done, moved := 0, time.Now(); done < len(members); {
		w.mu.Lock()
		state, changed := w.states[members[done].name], w.changed
		w.mu.Unlock()
		if state != nil && met(state) {
			done, moved = done+1, time.Now()
			continue
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-changed:
		case <-progress.C:
			fmt.Printf("    %d of %d Applications after %s\n", done, len(members), time.Since(start).Round(time.Second))
		}
		if time.Since(moved) > waitLimit {
			described, _ := json.Marshal(state) // It was decoded from JSON.
			return fmt.Errorf("%s is stuck: %s", members[done].name, described)
		}
	}
	return nil
}
