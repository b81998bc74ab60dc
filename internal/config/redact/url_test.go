package redact

import (
	"cmp"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLogins(t *testing.T) {
	for document, want := range map[string]string{
		"repoURL: https://ci:pw@git.test/a.git":          "repoURL: https://***@git.test/a.git",
		"repoURL: https://token@git.test/a.git":          "repoURL: https://***@git.test/a.git",
		`{"repoURL":"ci:p@w\u0026@registry.test/a"}`:     `{"repoURL":"***@registry.test/a"}`,
		`"{\"repoURL\":\"https://ci:pw@git.test/a\"}"`:   `"{\"repoURL\":\"https://***@git.test/a\"}"`,
		`{"server":"https://a.test","owner":"b@c.test"}`: "",
		"repoURL: git@git.test:team/a.git":               "",
		"repoURL: ssh://git@git.test:22/a.git":           "",
		"repoURL: oci://registry.test:5000/a@sha256:00":  "",
	} {
		assert.Equal(t, cmp.Or(want, document), Logins(document))
	}
}
