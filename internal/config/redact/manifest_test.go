package redact

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

func TestManifestHidesWhatMayBeSecret(t *testing.T) {
	const application = "apiVersion: argoproj.io/v1alpha1\nkind: Application\n"
	for given, want := range map[string]string{
		"env: [{name: DB_PASSWORD, value: a}, {name: LEVEL, value: b}]":    "env: [{name: DB_PASSWORD, value: '***'}, {name: LEVEL, value: b}]",
		"{apiToken: a, secretName: b, automountToken: true}":               "{apiToken: '***', secretName: b, automountToken: true}",
		"args: [--token=a, 'redis://:b@host', 'x s3cr3t-1']":               "args: [--token=***, 'redis://***@host', 'x ***']",
		"args: [--password, hunter2, --db-pass=b, --token-file, /run/c]":   "args: [--password, '***', --db-pass=***, --token-file, /run/c]",
		"env: [{name: SIGNING_KEY, value: a}, {value: 'u:b@tcp(db)/c'}]":   "env: [{name: SIGNING_KEY, value: '***'}, {value: '***@tcp(db)/c'}]",
		`run: app -v --password hunter2 --api-key 'a b c d' --token $FILE`: `run: app -v --password *** --api-key '***' --token $FILE`,
		"args: [--requirepass=a, MYSQL_PWD=b, 'Server=c;Pwd=d', A_KEY=e]":  "args: [--requirepass=***, MYSQL_PWD=***, 'Server=c;Pwd=***', A_KEY=***]",
		"{SIGNING_KEY: a, tokens: [b], imagePullSecrets: [{name: c}]}":     "{SIGNING_KEY: '***', tokens: '***', imagePullSecrets: [{name: c}]}",
		`file: "user: a\npassword: b"`:                                     `file: "user: a\npassword: ***"`,
		`file: "password: a b\nAuthorization: Bearer c\nuser: d"`:          `file: "password: ***\nAuthorization: ***\nuser: d"`,
		`files: ['{"password":"a b","user":"c"}', <password>d</password>]`: `files: ['{"password":***,"user":"c"}', <password>***</password>]`,
		"items: [{kind: Secret, metadata: {}, data: {a: b}}]":              "items: [{kind: Secret, metadata: {}, data: {a: '***'}}]",
		application + "helm: {values: 'a: {b: c}', valueFiles: [d]}":       application + "helm: {values: {a: {b: '***'}}, valueFiles: [d]}",
	} {
		var object, masked map[string]any
		require.NoError(t, yaml.Unmarshal([]byte(given), &object))
		require.NoError(t, yaml.Unmarshal([]byte(want), &masked))
		Manifest(nil, object, []string{"s3cr3t-1"})
		assert.Equal(t, masked, object)
	}
}
