package hydrated

import (
	"bytes"
	"context"
	"encoding/json"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/oars-cd/oars/internal/manifests/source"
	"github.com/oars-cd/oars/internal/manifests/source/gitedit"
)

// Depth counts the hydrations in a row that have led to a dry commit, with no other commit among them. It grows
// without end only where a branch is hydrated from its own output, by whatever names, mirrors and merges that comes back.
func (b *Branch) Depth(ctx context.Context, dryRepo *source.Git, drySHA string) (int, error) {
	dry, err := depthOf(ctx, dryRepo, plumbing.NewHash(drySHA))
	if dry == 0 || b.base.IsZero() {
		return 0, err
	}
	// Somebody may have pushed to the branch since the dry commit was chosen.
	own, err := depthOf(ctx, b.Reader, b.base)
	return min(dry, own), err
}

// depthOf is zero for a commit that leaves the root's metadata as it was.
func depthOf(ctx context.Context, repo *source.Git, hash plumbing.Hash) (int, error) {
	text, objects, err := rootMetadata(ctx, repo, hash)
	if len(text) == 0 {
		return 0, err
	}
	commit, err := objects.ReadCommit(hash)
	if err != nil {
		return 0, err
	}
	if len(commit.ParentHashes) > 0 {
		if before, _, err := rootMetadata(ctx, repo, commit.ParentHashes[0]); err != nil || bytes.Equal(before, text) {
			return 0, err
		}
	}
	var about metadata
	_ = json.Unmarshal(text, &about) // A file that cannot be read has no depth.
	return max(1, about.Depth), nil
}

func rootMetadata(ctx context.Context, repo *source.Git, commit plumbing.Hash) ([]byte, gitedit.Objects, error) {
	objects, err := repo.Objects(ctx, commit)
	if err != nil {
		return nil, nil, err
	}
	draft, err := gitedit.New(objects, commit)
	if err != nil {
		return nil, nil, err
	}
	text, _, err := draft.Read(metadataFile)
	return text, objects, err
}
