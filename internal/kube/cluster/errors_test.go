package cluster

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func TestTooLarge(t *testing.T) {
	assert.True(t, TooLarge(apierrors.NewRequestEntityTooLargeError("limit is 3145728")))
	assert.True(t, TooLarge(errors.New("etcdserver: request is too large")))
	assert.False(t, TooLarge(errors.New("connection refused")))
}
