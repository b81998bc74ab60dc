package rollout

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/huandu/go-clone"
	"k8s.io/apimachinery/pkg/runtime"
	kjson "sigs.k8s.io/json"

	"github.com/oars-cd/oars/internal/api"
)

// UnmarshalJSON is strict with what the user wrote, and quick with the status, which lists every Application.
func (p *Policy) UnmarshalJSON(data []byte) error {
	var parts map[string]json.RawMessage
	if err := api.Decode(data, &parts); err != nil {
		return err
	}
	*p = Policy{}
	if err := take(parts, "metadata", &p.ObjectMeta); err != nil {
		return err
	}
	if err := take(parts, "status", &p.Status); err != nil {
		return err
	}
	rest, err := json.Marshal(parts)
	if err != nil {
		return err
	}
	type fields Policy // It lacks this method.
	unknown, err := kjson.UnmarshalStrict(rest, (*fields)(p), kjson.DisallowUnknownFields)
	messages := make([]string, len(unknown))
	for i, problem := range unknown {
		messages[i] = problem.Error()
	}
	p.Unknown = strings.Join(firstFew(messages), ", ")
	return err
}

// take decodes one part, if it is there, and removes it.
func take[T any](parts map[string]json.RawMessage, name string, into *T) error {
	part, found := parts[name]
	if !found {
		return nil
	}
	delete(parts, name)
	if err := api.Decode(part, into); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// DeepCopyObject implements runtime.Object.
func (p *Policy) DeepCopyObject() runtime.Object { return clone.Clone(p).(*Policy) }

// DeepCopyObject implements runtime.Object.
func (l *PolicyList) DeepCopyObject() runtime.Object { return clone.Clone(l).(*PolicyList) }
