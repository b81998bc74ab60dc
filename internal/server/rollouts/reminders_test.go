package rollouts

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/oars-cd/oars/internal/reconcile/rollout"
)

func TestWhoIsReminded(t *testing.T) {
	// Each word is a second, and each letter a member. A capital has other news to hear.
	for name, c := range map[string]struct {
		grace        time.Duration
		behind, want string
	}{
		"at once, and then less often":              {0, "a a a a a a a", "a - a - - - a"},
		"at once again, for other news":             {0, "a a a A A A", "a - a a - a"},
		"once, while the queue moves":               {0, "abcde bcde cde de e -", "abcde - - - - -"},
		"again, when it has stopped":                {0, "abc bc bc bc", "abc - - bc"},
		"again, when it is overtaken":               {0, "a ab ac ad", "a b ac d"},
		"nobody, while a webhook goes through them": {time.Second, "abcd bcd cd d -", "- - - - -"},
		"those that the webhook leaves out":         {time.Second, "abc bc bc", "- - bc"},
	} {
		all, now := reminders{grace: c.grace}, time.Unix(1e9, 0)
		var members []*rollout.Member
		for _, letter := range "abcde" {
			members = append(members, &rollout.Member{ObjectMeta: metav1.ObjectMeta{Name: string(letter)}})
		}
		var got []string
		for behind := range strings.FieldsSeq(c.behind) {
			var sent []string
			isBehind := func(m *rollout.Member) (string, bool) {
				if capital := strings.ToUpper(m.Name); strings.Contains(behind, capital) {
					return capital, true
				}
				return m.Name, strings.Contains(behind, m.Name)
			}
			all.send(now, members, isBehind, func(id string) { sent = append(sent, id[1:]) })
			if slices.Sort(sent); sent == nil {
				sent = []string{"-"}
			}
			got, now = append(got, strings.Join(sent, "")), now.Add(time.Second)
		}
		assert.Equal(t, c.want, strings.Join(got, " "), name)
	}
}
