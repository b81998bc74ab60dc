package source

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oars-cd/oars/internal/manifests/source/gitdir"
)

// checkOut writes a tree with the .git of some folders, and returns a way to run git in it.
func checkOut(t *testing.T, tree Clone, folders ...string) func(args string) string {
	dir := t.TempDir()
	write := func(name string, content []byte) {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o750))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	for name, content := range readAll(t, tree, ".") {
		write(name, []byte(content))
	}
	for _, folder := range folders {
		require.NoError(t, tree.GitFolder(t.Context(), folder, func(file gitdir.File) error {
			content, err := io.ReadAll(file.Content)
			write(filepath.Join(folder, ".git", file.Name), content)
			return err
		}))
	}
	return func(args string) string {
		git := exec.CommandContext(t.Context(), "git", strings.Fields(args)...)
		git.Dir, git.Env = dir, []string{"GIT_CONFIG_NOSYSTEM=1"}
		out, err := git.CombinedOutput()
		require.NoError(t, err, "git %s: %s", args, out)
		return strings.TrimSpace(string(out))
	}
}

func TestGitAnswersAsInAClone(t *testing.T) {
	t.Parallel()
	g, s := newGitServer(t), newStore(t, Options{})
	inner, repo := g.repo(t, "inner"), g.repo(t, "outer")
	pinned := inner.commit(files{"a": "pinned"})
	inner.commit(files{"a": "later"})
	// Shallow fetches and then the history leave thin packs, deltas of both kinds and repeated objects.
	long := strings.Repeat("a line that stays the same\n", 200)
	first := repo.commit(files{"old/a": "1", "app/a": long, "app.txt": ""})
	for i := range 3 {
		repo.commit(files{"app/a": fmt.Sprint(long, i)})
		open(t, s, repo.ref(""))
	}
	repo.git("tag", "--annotate", "--message=one", "v1", first)
	repo.git("branch", "other", first)
	head := repo.graft(pinned, "url = "+inner.url)
	tree, ok := open(t, s, repo.ref("")).(Clone)
	require.True(t, ok)

	git := checkOut(t, tree, ".", "app", "lib/shared")
	for args, want := range map[string]string{
		"rev-parse HEAD": head, "rev-parse origin/other": first, "log -1 --format=%H -- old": first, "remote get-url origin": repo.url,
		"describe --dirty": repo.git("describe", head), "rev-list --count HEAD": repo.git("rev-list", "--count", head),
		"status --porcelain": "", "fsck --no-dangling": "", "-C lib/shared rev-parse HEAD": pinned, "-C app rev-parse --show-prefix": "app/",
	} {
		assert.Equal(t, want, git(args), args)
	}

	before, err := tree.RefsDigest(t.Context(), time.Time{})
	require.NoError(t, err)
	repo.git("tag", "v2", head)
	after, err := tree.RefsDigest(t.Context(), later)
	require.NoError(t, err)
	assert.NotEqual(t, before, after)
	assert.Equal(t, "v2", checkOut(t, tree, ".")("describe --tags"))
}
