package plugin

import (
	"context"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oars-cd/oars/internal/manifests/source"
	"github.com/oars-cd/oars/internal/manifests/source/gitdir"
)

// longHistory is a clone whose pack is beyond the limit.
type longHistory struct {
	source.Tree
	copies int
}

func (*longHistory) RefsDigest(context.Context, time.Time) (string, error) { return "", nil }

func (h *longHistory) GitFolder(_ context.Context, _ string, each func(gitdir.File) error) error {
	h.copies++
	return each(gitdir.File{Name: "pack", Content: io.NewSectionReader(strings.NewReader(""), 0, maxArchiveSize+1)})
}

func TestAHistoryThatIsTooLargeIsCopiedOnce(t *testing.T) {
	tree, err := source.DirTree(t.TempDir())
	require.NoError(t, err)
	clone, all := &longHistory{Tree: tree}, newArchives(nil)
	for range 3 {
		_, err := all.get(t.Context(), Source{Tree: clone}, ".")
		require.ErrorContains(t, err, "with .git/pack they are more than")
	}
	require.Equal(t, 1, clone.copies)
}
