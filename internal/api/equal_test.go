package api_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/oars-cd/oars/internal/api"
)

// filler gives values to the fields of a type.
type filler struct {
	// skip names fields that are left alone.
	skip []string
	// content, if set, chooses half of the fields to have no content; spelling chooses, for each of
	// those, between absent and empty.
	content, spelling *rand.Rand
}

func filled[T any](f filler) (value T) {
	f.fill(reflect.ValueOf(&value).Elem())
	return value
}

func (f filler) fill(v reflect.Value) {
	switch into := v.Addr().Interface().(type) {
	case *metav1.Time:
		*into = metav1.NewTime(time.Unix(1e9, 0))
		return
	case *intstr.IntOrString:
		*into = intstr.FromInt32(1)
		return
	case *runtime.RawExtension:
		into.Raw = []byte(`{"a":null,"b":[1]}`)
		if f.spelling != nil && f.spelling.IntN(2) == 0 {
			into.Raw = []byte(`{"b": [1], "a": null}`)
		}
		return
	}
	switch v.Kind() {
	case reflect.Struct:
		f.fillFields(v)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		f.fill(v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		f.fill(v.Index(0))
	case reflect.Map:
		element := reflect.New(v.Type().Elem()).Elem()
		f.fill(element)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.ValueOf("key"), element)
	case reflect.String:
		v.SetString("text")
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int64:
		v.SetInt(7)
	default:
		panic(fmt.Sprintf("no way to fill a %s", v.Type()))
	}
}

func (f filler) fillFields(v reflect.Value) {
	for field, value := range v.Fields() {
		switch {
		case slices.Contains(f.skip, field.Name):
		case f.content == nil || f.content.IntN(2) == 0:
			f.fill(value)
		case f.spelling.IntN(2) == 0:
		case value.Kind() == reflect.Slice:
			value.Set(reflect.MakeSlice(field.Type, 0, 0))
		case value.Kind() == reflect.Map:
			value.Set(reflect.MakeMap(field.Type))
		case slices.Contains([]string{"Helm", "Kustomize", "Directory"}, field.Name):
			value.Set(reflect.New(field.Type.Elem()))
		}
	}
}

func TestSpellingsOfNothingAreTheSame(t *testing.T) {
	spelled := func(content, spelling uint64) filler {
		return filler{content: rand.New(rand.NewPCG(content, 0)), spelling: rand.New(rand.NewPCG(content, spelling))}
	}
	for seed := range uint64(500) {
		a, b := filled[[]api.Source](spelled(seed, 1)), filled[[]api.Source](spelled(seed, 2))
		before := marshal(t, a)
		require.True(t, api.SameSources(a, b), "%s\n%s", before, marshal(t, b))
		require.Equal(t, before, marshal(t, a), "comparing changed the source")

		var stored []api.Source
		require.NoError(t, json.Unmarshal([]byte(before), &stored))
		require.True(t, api.Same(a, stored) && api.SameSources(b, stored), before)
		require.True(t, api.Same(filled[api.SyncPolicy](spelled(seed, 1)), filled[api.SyncPolicy](spelled(seed, 2))), seed)
	}
}

func TestEveryFieldOfASourceCounts(t *testing.T) {
	whole := filled[[]api.Source](filler{})
	for _, block := range []any{api.Source{}, api.Helm{}, api.Kustomize{}, api.KustomizeTarget{}, api.Directory{}, api.Jsonnet{}, api.PluginParameter{}} {
		for field := range reflect.TypeOf(block).Fields() {
			assert.False(t, api.SameSources(whole, filled[[]api.Source](filler{skip: []string{field.Name}})), field.Name)
		}
	}
}

func TestEveryFieldOfAStatusCounts(t *testing.T) {
	// check clears one field at a time, in that block alone.
	check := func(block func(*api.Status) any) {
		whole := filled[api.Status](filler{})
		for field := range reflect.TypeOf(block(&whole)).Elem().Fields() {
			other := filled[api.Status](filler{})
			require.True(t, api.SameStatus(whole, other))
			reflect.ValueOf(block(&other)).Elem().FieldByIndex(field.Index).SetZero()
			assert.False(t, api.SameStatus(whole, other) || api.SameStatus(other, whole), "%T: %s", block(&whole), field.Name)
		}
		assert.Equal(t, filled[api.Status](filler{}), whole, "comparing changed the status")
	}
	check(func(s *api.Status) any { return s })
	check(func(s *api.Status) any { return &s.Resources[0] })
	check(func(s *api.Status) any { return s.Resources[0].Health })
	check(func(s *api.Status) any { return s.OperationState })
	check(func(s *api.Status) any { return s.OperationState.SyncResult })
	check(func(s *api.Status) any { return &s.OperationState.SyncResult.Resources[0] })
}

func TestSameStatusAgreesWithSame(t *testing.T) {
	for seed := range uint64(500) {
		spelled := func(spelling uint64) api.Status {
			return filled[api.Status](filler{content: rand.New(rand.NewPCG(seed, 0)), spelling: rand.New(rand.NewPCG(seed, spelling))})
		}
		a, b := spelled(1), spelled(2)
		require.Equal(t, api.Same(a, b), api.SameStatus(a, b), seed)
	}
}

func TestEmptinessThatMeansSomething(t *testing.T) {
	same := func(a, b string) bool {
		sources := make([]api.Source, 2)
		require.NoError(t, json.Unmarshal([]byte("["+a+","+b+"]"), &sources))
		return api.SameSources(sources[:1], sources[1:])
	}
	assert.True(t, same(`{}`, `{"helm": {"valuesObject": {}}}`))
	assert.True(t, same(`{}`, `{"helm": {"valuesObject": null}, "directory": {"jsonnet": {"libs": []}}}`))
	assert.False(t, same(`{}`, `{"plugin": {}}`))
	assert.False(t, same(`{}`, `{"helm": {"valuesObject": {"a": null}}}`))
	assert.False(t, same(`{"helm": {"values": "a: 1"}}`, `{"helm": {"values": "a: 1", "valuesObject": {}}}`))
	assert.False(t, same(`{"helm": {"valuesObject": {"a": 9007199254740992}}}`, `{"helm": {"valuesObject": {"a": 9007199254740993}}}`))
	assert.False(t, api.Same(api.SyncPolicy{}, api.SyncPolicy{Automated: &api.Automated{}}))
}
