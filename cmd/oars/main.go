// Command oars is the operator's command line.
package main

import (
	"context"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	_ "github.com/oars-cd/oars/cmd/internal/untranslated" // for a faster start
	"github.com/oars-cd/oars/internal/cli"
	"github.com/oars-cd/oars/internal/manifests/render"
)

func main() {
	// Renders make much garbage beside a small heap, so the collector would run every few of them. It counts
	// these bytes as live, and since they are never touched they take no memory.
	headroom := make([]byte, 32<<20)
	render.ServeIfChild()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	code := cli.Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
	runtime.KeepAlive(headroom)
	os.Exit(code)
}
