package remote

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oars-cd/oars/internal/store/seal"
	"github.com/oars-cd/oars/internal/testbed/redisbed"
)

func TestTheIndexLivesOnlyWhileItIsPolled(t *testing.T) {
	ctx, x := t.Context(), Index{Redis: redisbed.New(t).PatientClient(), Sealer: seal.NewRandom()}
	defer x.Redis.Close()
	left := func() time.Duration { return x.Redis.TTL(ctx, indexKey).Val() }
	require.NoError(t, x.Put(ctx, "argocd/a", Record{}))
	require.Positive(t, left())

	require.NoError(t, x.Redis.Expire(ctx, indexKey, time.Hour).Err())
	require.NoError(t, x.Put(ctx, "argocd/b", Record{}))
	require.LessOrEqual(t, left(), time.Hour)
	records, err := x.All(ctx)
	require.NoError(t, err)
	require.Len(t, records, 2)
	require.Greater(t, left(), time.Hour)
}
