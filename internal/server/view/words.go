// Package view is what people are shown of Applications: their problems, the causes of those, their resource
// trees and the explanation of their state. The oars command and the dashboard both take all of it from here,
// so they cannot disagree.
//
// Only a Reader does I/O. What it finds holds health messages, and so is never for package report.
package view

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/oars-cd/oars/internal/api"
	"github.com/oars-cd/oars/internal/reconcile/hold"
	"github.com/oars-cd/oars/internal/server/report"
)

// Span gives a duration to two or three digits.
func Span(d time.Duration) string {
	switch {
	case d <= 0:
		return "0s"
	case d < time.Millisecond:
		return "<1ms"
	case d < time.Second:
		return d.Truncate(time.Millisecond).String()
	case d < 10*time.Second:
		return d.Truncate(100 * time.Millisecond).String()
	}
	return duration.HumanDuration(d)
}

// Count gives a number with its noun.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// ShortRevisions abbreviates commits, and leaves versions as they are.
func ShortRevisions(revisions []string) string {
	short := make([]string, len(revisions))
	for i, revision := range revisions {
		if short[i] = revision; len(revision) == 40 && strings.Trim(revision, "0123456789abcdef") == "" {
			short[i] = revision[:7]
		}
	}
	return strings.Join(short, ", ")
}

// Standing follows "it is".
func Standing(sync api.SyncCode, revisions []string, health api.HealthCode) string {
	if health == api.HealthUnknown {
		health = "of unknown health"
	}
	if at := ShortRevisions(revisions); at != "" {
		return fmt.Sprintf("%s at %s and %s", sync, at, health)
	}
	return fmt.Sprintf("%s and %s", sync, health)
}

// Initiator says who asked for a sync.
func Initiator(by api.Initiator) string {
	switch {
	case hold.IsRollback(by):
		return by.Username
	case by.Automated:
		return "automated sync"
	case by.Username == "":
		return "an unnamed user"
	}
	return by.Username
}

// MirrorState says whether workers can borrow from a mirror.
func MirrorState(m report.Mirror) string {
	switch {
	case m.Fresh:
		return "fresh"
	case m.Lag > 0:
		return Span(m.Lag) + " behind"
	}
	return "not fresh"
}

// joined puts colons between the parts that are not empty.
func joined(parts ...string) (text string) {
	for _, part := range parts {
		if text != "" && part != "" {
			text += ": "
		}
		text += part
	}
	return text
}
