// Package headroom lets a program that imports it gather 8 MiB more garbage before each collection.
//
// A worker and its render processes keep little and discard much, so Go's default has them collect several
// times a second. A higher GOGC would also multiply the heap of a large render.
package headroom

// ballast counts as live heap. It is made before any memory is reused, and never touched, so it takes none itself.
var ballast []byte //nolint:unused // Being reachable is its use.

func init() { ballast = make([]byte, 8<<20) }
