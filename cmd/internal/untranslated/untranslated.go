// Package untranslated keeps a program that imports it from loading kubectl's translations.
//
// gitops-engine brings in kubectl's commands, which translate their help as they are initialized. Oars never shows
// that help, and loading it is a quarter of the start of each render process.
package untranslated

import "k8s.io/kubectl/pkg/util/i18n"

// Of the packages that are ready, Go initializes the one whose path sorts first, so this runs before kubectl's commands.
func init() {
	_ = i18n.SetLoadTranslationsFunc(func() error { return nil }) // It fails only if it is too late to matter.
}
