// Package tests holds the tests that span the whole compiler: conformance cases, random programs against the
// reference, accuracy sweeps, and the same again on the emulator. See docs/testing.md.
package tests
