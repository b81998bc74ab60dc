package requests

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oars-cd/oars/internal/api"
)

func TestRefreshAlsoAsksTheHydrator(t *testing.T) {
	app := new(api.Application)
	asks := func(hard bool) string {
		_, err := Refresh(app, hard)
		require.NoError(t, err)
		app.ClearRefreshRequest()
		return app.Annotations[api.AnnotationHydrate]
	}
	assert.Empty(t, asks(true))
	app.Spec.SourceHydrator = new(api.SourceHydrator)
	assert.Equal(t, []string{"normal", "hard", "hard"}, []string{asks(false), asks(true), asks(false)})
}
