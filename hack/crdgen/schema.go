package main

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// schemaOf describes the JSON form of a Go type.
func schemaOf(t reflect.Type) (extv1.JSONSchemaProps, error) {
	switch t {
	case reflect.TypeFor[metav1.ObjectMeta]():
		return extv1.JSONSchemaProps{Type: "object"}, nil
	case reflect.TypeFor[metav1.Time]():
		return extv1.JSONSchemaProps{Type: "string", Format: "date-time"}, nil
	case reflect.TypeFor[runtime.RawExtension]():
		return extv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}, nil
	case reflect.TypeFor[intstr.IntOrString]():
		return extv1.JSONSchemaProps{XIntOrString: true}, nil
	}
	switch t.Kind() {
	case reflect.String:
		return extv1.JSONSchemaProps{Type: "string"}, nil
	case reflect.Bool:
		return extv1.JSONSchemaProps{Type: "boolean"}, nil
	case reflect.Int64:
		return extv1.JSONSchemaProps{Type: "integer", Format: "int64"}, nil
	case reflect.Pointer:
		return schemaOf(t.Elem())
	case reflect.Slice:
		item, err := schemaOf(t.Elem())
		return extv1.JSONSchemaProps{Type: "array", Items: &extv1.JSONSchemaPropsOrArray{Schema: &item}}, err
	case reflect.Map:
		value, err := schemaOf(t.Elem())
		return extv1.JSONSchemaProps{Type: "object", AdditionalProperties: &extv1.JSONSchemaPropsOrBool{Schema: &value}}, err
	case reflect.Struct:
		return schemaOfStruct(t)
	default:
		return extv1.JSONSchemaProps{}, fmt.Errorf("no schema for type %s", t)
	}
}

// schemaOfStruct requires the fields that encoding/json always writes.
func schemaOfStruct(t reflect.Type) (extv1.JSONSchemaProps, error) {
	schema := extv1.JSONSchemaProps{Type: "object", Properties: map[string]extv1.JSONSchemaProps{}}
	for field := range t.Fields() {
		tag := strings.Split(field.Tag.Get("json"), ",")
		name, options := tag[0], tag[1:]
		if name == "-" || !field.IsExported() {
			continue
		}
		inner, err := schemaOf(field.Type)
		switch {
		case err != nil:
			return schema, fmt.Errorf("%s: %w", field.Name, err)
		case name == "" && field.Anonymous:
			maps.Copy(schema.Properties, inner.Properties)
			schema.Required = append(schema.Required, inner.Required...)
		case name == "":
			return schema, fmt.Errorf("%s has no JSON name", field.Name)
		default:
			schema.Properties[name] = inner
			if !slices.Contains(options, "omitempty") && !slices.Contains(options, "omitzero") {
				schema.Required = append(schema.Required, name)
			}
		}
	}
	return schema, nil
}

// keepingUnknown marks each struct in a schema, since the API server prunes again below a known field.
func keepingUnknown(schema extv1.JSONSchemaProps) extv1.JSONSchemaProps {
	if schema.Items != nil {
		schema.Items.Schema = new(keepingUnknown(*schema.Items.Schema))
	}
	for name, inner := range schema.Properties {
		schema.XPreserveUnknownFields, schema.Properties[name] = new(true), keepingUnknown(inner)
	}
	return schema
}
