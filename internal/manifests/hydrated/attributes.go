package hydrated

import "bytes"

const attributesFile = ".gitattributes"

// withGenerated returns the text of an attributesFile with the lines that mark what is generated. The others stay,
// since they can be what has Git encrypt a file.
func withGenerated(text []byte) []byte {
	for _, name := range []string{"README.md", metadataFile} {
		line := []byte("**/" + name + " linguist-generated=true")
		if bytes.Contains(text, line) {
			continue
		}
		if len(text) > 0 && !bytes.HasSuffix(text, []byte("\n")) {
			line = append([]byte("\n"), line...)
		}
		text = append(bytes.Clone(text), line...)
	}
	return text
}

// HasOwnAttributes reports whether the branch has Git attributes that a hydrator did not write.
func (b *Branch) HasOwnAttributes() (bool, error) {
	text, _, err := b.read(attributesFile)
	return !bytes.Equal(bytes.TrimSpace(withGenerated(text)), withGenerated(nil)), err
}
