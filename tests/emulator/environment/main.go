// Command environment builds the emulator, and prints the shell commands that put it in a process's way.
package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/tdsl/tdsl/tests/emulator"
)

func main() {
	variables, err := emulator.Config{}.Build()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	for _, variable := range variables {
		fmt.Printf("export '%s'\n", strings.ReplaceAll(variable, "'", `'\''`))
	}
}
