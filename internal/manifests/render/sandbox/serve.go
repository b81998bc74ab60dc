// Package sandbox runs renders in child processes, which are copies of the running program.
//
// A template cannot be interrupted inside a process, and Kustomize keeps global state, so a child
// runs one job at a time and is killed when the job passes a limit. All share one limit on memory.
// Children start on demand with an empty environment, are reused, stop when idle, and die with
// their parent.
package sandbox

import (
	"bufio"
	"encoding/gob"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"

	"github.com/oars-cd/oars/internal/manifests/render/job"
)

const (
	childVariable = "OARS_RENDER_CHILD"
	// The descriptors after standard error carry the conversation, out of reach of a library's prints.
	inputDescriptor, outputDescriptor = 3, 4
	maxStack                          = 128 << 20
)

// message goes from child to parent: a question, or else the end of the job.
type message struct {
	Question *job.Question
	Outcome  job.Outcome
	// Spoiled means that the child's state can no longer be trusted.
	Spoiled bool
}

// reply goes from parent to child.
type reply struct {
	Answer job.Answer
	// Abandon ends the job without an answer. That is cheaper than killing the child.
	Abandon bool
}

// abandoned is the panic by which a child leaves a job.
type abandoned struct{}

// IsChild reports whether this process was started by a Pool.
func IsChild() bool { return os.Getenv(childVariable) != "" }

// Serve runs the jobs that the parent sends, and exits when the parent is gone.
func Serve(run func(job.Job, job.Ask) job.Outcome) {
	// A signal to the whole process group starts the parent's drain, which still needs its children.
	signal.Ignore(os.Interrupt, syscall.SIGTERM)
	debug.SetMaxStack(maxStack)
	runtime.MemProfileRate = 0
	// Libraries print warnings that quote values. Only the runtime's last words reach the parent.
	log.SetOutput(io.Discard)
	os.Stderr = os.Stdout
	go func() {
		// Nothing is written here. It closes when the parent dies, even in the middle of a loop.
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}()

	in := gob.NewDecoder(bufio.NewReader(os.NewFile(inputDescriptor, "input")))
	out := gob.NewEncoder(os.NewFile(outputDescriptor, "output"))
	ask := func(q job.Question) job.Answer {
		var r reply
		exitOn(out.Encode(message{Question: &q}))
		exitOn(in.Decode(&r))
		if r.Abandon {
			panic(abandoned{})
		}
		return r.Answer
	}
	for {
		var next request
		exitOn(in.Decode(&next))
		exitOn(out.Encode(runSafely(run, next, ask)))
	}
}

func runSafely(run func(job.Job, job.Ask) job.Outcome, next request, ask job.Ask) (end message) {
	defer func() {
		if cause := recover(); cause != nil && cause != (abandoned{}) {
			end = message{Outcome: job.Outcome{Failure: fmt.Sprintf("the renderer panicked: %.300v", cause)}, Spoiled: true}
		}
	}()
	j, err := next.decode()
	if err != nil {
		return message{Outcome: job.Outcome{Failure: err.Error()}}
	}
	return message{Outcome: run(j, ask)}
}

func exitOn(err error) {
	if err != nil {
		os.Exit(1)
	}
}
