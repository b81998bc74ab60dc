package kustomize

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/kustomize/api/types"
)

func TestValuesThatOutgrowTheLimitAreNotMergedAnotherWay(t *testing.T) {
	half := strings.Repeat("x", 4<<20)
	file := valuesFile{data: []byte("a: " + half), values: map[string]any{"a": half}}
	_, err := withInline(file, types.HelmChart{ValuesInline: map[string]any{"b": half}})
	require.ErrorContains(t, err, "with valuesInline merged in, line 1: it is larger than 8 MiB")
}
