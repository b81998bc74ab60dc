package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/oars-cd/oars/internal/cli/plan"
	"github.com/oars-cd/oars/internal/manifests/checkout"
	"github.com/oars-cd/oars/internal/manifests/reposerver"
	"github.com/oars-cd/oars/internal/manifests/source"
)

type planFlags struct {
	plan.Options
	capabilities        renderFlags
	local, base, output string
	fromCluster         bool
}

var planFormats = []string{"text", "markdown", string(formatJSON), string(formatYAML)}

func (p *program) planCommand() *cobra.Command {
	var f planFlags
	c := &cobra.Command{
		Use: "plan --local DIR --base REV", Short: "Show what a checkout changes in all Applications, with no cluster",
		Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			switch {
			case !slices.Contains(planFormats, f.output):
				return fmt.Errorf("--output must be one of %s", strings.Join(planFormats, ", "))
			case f.local == "" || f.base == "":
				return errors.New("plan needs --local, the root of a checkout, and --base, the revision to compare it with")
			}
			made, err := p.plan(c.Context(), f)
			if err != nil {
				if f.output == "markdown" {
					_, _ = io.WriteString(p.out, plan.MarkdownOfError(err, escape)) // The first error is the one to report.
				}
				return err
			}
			return p.showPlan(made, f.output)
		},
	}
	flags := c.Flags()
	flags.StringVar(&f.local, "local", "", "root `folder` of the checkout")
	flags.StringVar(&f.base, "base", "", "`revision` to compare with: a branch, a tag, a SHA or an ancestor such as HEAD~1")
	flags.StringVarP(&f.output, "output", "o", "text", "`format`: text, markdown, json or yaml")
	flags.StringVar(&f.Branch, "branch", "", "`name` of the branch that the change goes into; by default that of --base, or the default branch")
	flags.StringVar(&f.DefaultBranch, "default-branch", "", "`name` of the branch that HEAD means, if the checkout does not know it, as in CI")
	flags.StringArrayVar(&f.URLs, "repo-url", nil, "`URL` by which Applications know this repository, beside those of its remotes")
	flags.StringSliceVar(&f.Hosts, "allow-host", nil, "`hosts` to fetch from, beside those that the base uses; * is any")
	flags.StringSliceVar(&f.Skip, "skip", nil, "`patterns` for Applications, ApplicationSets or files whose failure is named but is no error")
	flags.BoolVar(&f.fromCluster, "from-cluster", false, "start from the cluster's Applications; --kubeconfig and --context imply it")
	f.capabilities.addCapabilities(c)
	complete(c, "local", cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs))
	complete(c, "output", cobra.FixedCompletions(planFormats, cobra.ShellCompDirectiveNoFileComp))
	return c
}

func (p *program) plan(ctx context.Context, f planFlags) (_ *plan.Plan, err error) {
	if f.Discovery, err = f.capabilities.discovery(); err != nil {
		return nil, err
	}
	if f.Checkout, err = checkout.Open(f.local); err != nil {
		return nil, fmt.Errorf("--local: %w", err)
	}
	defer f.Checkout.Close()
	if f.Base, err = f.Checkout.Resolve(f.base); err != nil {
		return nil, fmt.Errorf("--base: %w", err)
	}
	if f.Namespace = p.namespace; f.fromCluster || p.kubeconfig != "" || p.context != "" {
		s, err := p.connect()
		if err != nil {
			return nil, err
		}
		defer s.pool.Close()
		f.Namespace = s.home
		if f.Deployed, f.Unread, err = plan.ReadCluster(ctx, s.local.Dynamic, s.home); err != nil {
			return nil, err
		}
	}
	evaluator, stop, err := p.newEvaluator(reposerver.Options{}, source.DefaultPolicy(), min(runtime.GOMAXPROCS(0), 8))
	if err != nil {
		return nil, err
	}
	defer stop()
	f.Evaluator = evaluator
	return plan.Make(ctx, f.Options)
}

func (p *program) showPlan(made *plan.Plan, output string) error {
	code := exitOK
	if made.HasErrors() {
		code = exitError
	} else if made.HasChanges() {
		code = exitNegative
	}
	switch output {
	case "markdown":
		if _, err := io.WriteString(p.out, made.Markdown(escape)); err != nil {
			return err
		}
		return code.err()
	case string(formatJSON), string(formatYAML):
		p.format = format(output)
	}
	return p.show(made, func(g *page) { g.plan(made) }, code)
}

func (g *page) plan(p *plan.Plan) {
	const maxNames = 100
	g.line(bold, "%s", p.Headline())
	for _, section := range p.Sections(maxNames) {
		g.gap()
		g.line(bold, "%s:", section.Title)
		for _, line := range section.Lines {
			g.line(plain, "  %s", line)
		}
	}
	for _, c := range p.Changes {
		g.gap()
		g.line(bold, "%s", strings.TrimSpace(c.Title()+" "+c.Where(maxRows)))
		g.diff(c.Diff)
	}
}
