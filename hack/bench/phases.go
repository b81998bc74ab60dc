package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

type phase struct {
	name, what string
	run        func(*rig, context.Context) error
	// onFleet phases need cold before them.
	onFleet, oarsOnly bool
}

func allPhases() []phase {
	return []phase{
		{name: "cold", what: "create the fleet", run: (*rig).cold},
		{name: "all", what: "a commit changes every Application", run: (*rig).all, onFleet: true},
		{name: "one", what: "a commit changes one Application, and every one is refreshed", run: (*rig).one, onFleet: true},
		{name: "drift", what: "twenty hand edits are repaired", run: (*rig).drift, onFleet: true},
		{name: "churn", what: "another operator writes 50 times a second", run: (*rig).churn, onFleet: true},
		{name: "idle", what: "three minutes at rest", run: (*rig).idle, onFleet: true},
		{name: "urgent", what: "manual syncs and repairs during a rollout", run: (*rig).urgent, onFleet: true, oarsOnly: true},
		{name: "restart", what: "every process is replaced, until an edit is repaired", run: (*rig).restart, onFleet: true, oarsOnly: true},
		{name: "failover", what: "the leader is killed, until an edit is repaired", run: (*rig).failover, onFleet: true, oarsOnly: true},
		{name: "crowd", what: "half the fleet is refreshed, before and after adding unmanaged objects", run: (*rig).crowd, onFleet: true},
		{name: "large", what: "one Application of 300 objects, and one of 3,000", run: (*rig).large},
		{name: "monorepo", what: "an Application in a repository of 20,000 files and 5,000 commits", run: (*rig).monorepo},
		{name: "chart", what: "the chart of -chart is rendered and compared, then again after a commit to another file", run: (*rig).chart},
		{name: "staged", what: "a commit changes -apps small Applications until they are Healthy, without and with a RolloutPolicy", run: (*rig).staged, oarsOnly: true},
		{name: "scale", what: "slow renders on one capped worker, and on four", run: (*rig).scale, oarsOnly: true},
	}
}

func describePhases() string {
	var lines []string
	for _, p := range allPhases() {
		line := fmt.Sprintf("  %-9s %s", p.name, p.what)
		if p.onFleet {
			line += "; after cold"
		}
		if p.oarsOnly {
			line += "; Oars only"
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n") + "\n"
}

func choosePhases(names []string) (chosen []phase, _ error) {
	known := allPhases()
	for i, name := range names {
		at := slices.IndexFunc(known, func(p phase) bool { return p.name == name })
		switch {
		case at < 0:
			return nil, fmt.Errorf("-phases: there is no phase %q. These are:\n%s", name, describePhases())
		case slices.Contains(names[:i], name):
			return nil, fmt.Errorf("-phases: %s is given twice", name)
		case known[at].onFleet && !slices.Contains(names[:i], "cold"):
			return nil, fmt.Errorf("-phases: %s needs cold before it", name)
		}
		chosen = append(chosen, known[at])
	}
	return chosen, nil
}
