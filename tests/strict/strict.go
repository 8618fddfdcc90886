// Package strict sets TDSL_STRICT in a test binary that imports it. Every device that the test or its children open
// then poisons the memory that it hands out, and verifies what each launch claims about its buffers.
package strict

import (
	"os"
	"slices"
	"strings"
)

// A setting made by hand stands, and benchmarks run without the checks.
func init() {
	benchmarks := slices.ContainsFunc(os.Args, func(arg string) bool { return strings.HasPrefix(arg+"=", "-test.bench=") })
	if os.Getenv("TDSL_STRICT") == "" && !benchmarks {
		os.Setenv("TDSL_STRICT", "1")
	}
}
