package appset

import (
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/oars-cd/oars/internal/manifests/render/job"
	"github.com/oars-cd/oars/internal/manifests/render/repofs"
)

// maxOutput bounds the Applications of one ApplicationSet, as JSON.
const maxOutput = 64 << 20

// input and output are what an Expander and its child exchange, as JSON.
type (
	input struct {
		Manifest    Object
		NewGlobbing bool
	}
	output struct {
		Applications []Object
		// Unsupported says that the job's failure is an ErrUnsupported.
		Unsupported bool
	}
)

// Run is what a render child does with the job of an Expander.
func Run(ask job.Ask) job.Outcome {
	apps, failure := expand(repofs.New(ask).Ask)
	encoded, err := json.Marshal(output{apps, errors.Is(failure, ErrUnsupported)})
	switch {
	case failure != nil:
		return job.Outcome{Output: encoded, Failure: failure.Error()}
	case err != nil:
		return job.Outcome{Failure: err.Error()}
	case len(encoded) > maxOutput:
		return job.Outcome{Failure: fmt.Sprintf("its Applications are larger than %d MiB", maxOutput>>20)}
	}
	return job.Outcome{Output: encoded}
}

func (e *expansion) clusterSecrets() (secrets []*corev1.Secret, err error) {
	err = json.Unmarshal(e.ask(job.Question{Op: job.Clusters}).Data, &secrets)
	return secrets, err
}

// paths lists the folders, or else the files, of a git generator's repository.
func (e *expansion) paths(g generator, folders bool) (names []string) {
	for _, entry := range e.ask(job.Question{Op: job.Paths, Tree: g.tree()}).Entries {
		if entry.Mode.IsDir() == folders {
			names = append(names, entry.Name)
		}
	}
	return names
}

func (e *expansion) readFile(g generator, name string) []byte {
	return e.ask(job.Question{Op: job.Read, Tree: g.tree(), Name: name}).Data
}

func (g generator) tree() job.Tree {
	return job.Tree{Kind: job.Base, Address: g.RepoURL, Revision: g.Revision}
}
