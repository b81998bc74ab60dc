// Package slack lets Linux end the sleeps of a program that imports it up to a millisecond late.
//
// After each burst of work, Go's monitor thread sleeps 20 µs at a time, fifty times over. Oars works in short
// bursts between requests, so on a virtual machine those wake-ups took about a tenth of its CPU.
package slack
