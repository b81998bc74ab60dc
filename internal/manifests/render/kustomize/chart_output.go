package kustomize

import (
	"bytes"
	"fmt"
	"slices"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/provider"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/oars-cd/oars/internal/manifests/render/helm"
	"github.com/oars-cd/oars/internal/manifests/render/manifest"
)

// asResources reads a chart's output as Kustomize does, so that each scalar keeps its spelling. It adds the annotation
// that spares an object the kustomization's namespace, which the chart has been given instead. The build removes that.
func asResources(output []helm.Section) ([]byte, error) {
	var file bytes.Buffer
	factory := provider.NewDefaultDepProvider().GetResourceFactory()
	for _, section := range output {
		if err := manifest.CheckSlips(section.Documents); err != nil {
			return nil, err
		}
		nodes, err := factory.RNodesFromBytes([]byte(section.Text + "\n"))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", section.File, err)
		}
		for _, node := range nodes {
			text, err := marked(node)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", section.File, err)
			}
			file.WriteString("---\n" + text)
		}
	}
	return file.Bytes(), nil
}

func marked(object *kyaml.RNode) (string, error) {
	tidy(object.YNode())
	if err := object.PipeE(kyaml.SetAnnotation(konfig.HelmGeneratedAnnotation, "true")); err != nil {
		return "", err
	}
	return object.String()
}

// tidy drops what does not come through printing unchanged: comments and the styles of blocks. Of a repeated key,
// which Kustomize would refuse, it keeps the last, as in a Helm source.
func tidy(node *kyaml.Node) {
	node.HeadComment, node.LineComment, node.FootComment = "", "", ""
	switch {
	case node.Kind == kyaml.ScalarNode && node.ShortTag() == kyaml.NodeTagString && node.Style != 0:
		node.Style = kyaml.DoubleQuotedStyle
	case node.Kind == kyaml.MappingNode:
		for _, child := range node.Content {
			// Kustomize prints the missing value in {a: } as an empty string.
			if node.Style == kyaml.FlowStyle && child.ShortTag() == kyaml.NodeTagNull && child.Value == "" {
				child.SetString("")
				child.Style = kyaml.DoubleQuotedStyle
			}
		}
		node.Style = 0
		seen := map[string]bool{}
		for i := len(node.Content) - 2; i >= 0; i -= 2 {
			key := node.Content[i].Value
			if seen[key] {
				node.Content = slices.Delete(node.Content, i, i+2)
			}
			seen[key] = true
		}
	case node.Kind == kyaml.SequenceNode:
		node.Style = 0
	}
	for _, child := range node.Content {
		tidy(child)
	}
}
