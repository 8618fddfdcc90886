package main

import (
	"os"

	"golang.org/x/term"

	"github.com/tdsl/tdsl/cmd/tdsl/internal/picture"
)

// isTerminal reports whether f is a terminal that understands escape codes.
func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" }

func hasColor(f *os.File) bool { return isTerminal(f) && os.Getenv("NO_COLOR") == "" }

// Styles, as the parameters of an escape code.
const (
	red   = "1;31"
	green = "1;32"
)

// styled gives text as it should be written to f.
func styled(f *os.File, style, text string) string {
	if !hasColor(f) {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}

// screenOf gives the size of a terminal, or the traditional size if f is not one.
func screenOf(f *os.File) picture.Screen {
	columns, rows, err := term.GetSize(int(f.Fd()))
	if err != nil || columns == 0 {
		columns, rows = 80, 24
	}
	return picture.Screen{Columns: columns, Rows: rows, Color: hasColor(f)}
}
