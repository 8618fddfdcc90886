package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/reeflective/readline"

	"github.com/tdsl/tdsl/lang"
)

// An editor reads entries from a terminal. It edits a whole block at once, and a paste arrives as one entry.
type editor struct{ *readline.Shell }

func newEditor(session *lang.Session) editor {
	shell := readline.NewShell()
	for option, value := range map[string]bool{
		"cursor-position-probe":  false, // a terminal that never answers would hang it
		"enable-bracketed-paste": true,
		"multiline-column":       false,
		"convert-meta":           false, // θ is a letter, not a key with Alt
		"input-meta":             true,
		"output-meta":            true,
	} {
		shell.Config.Set(option, value) // which cannot fail
	}
	shell.Prompt.Primary(func() string { return styled(os.Stdout, green, "tdsl>") + " " })
	shell.AcceptMultiline = func(line []rune) bool { return isComplete(string(line)) }
	shell.Completer = func(line []rune, cursor int) readline.Completions {
		word, candidates := complete(session, string(line[:cursor]))
		completions := readline.CompleteValues(candidates...).NoSpace()
		completions.PREFIX = word
		return completions
	}
	if path, err := historyFile(); err != nil {
		warn(fmt.Sprintf("the history will not be kept: %v", err))
	} else if path != "" {
		shell.History.AddFromFile("history", path)
	}
	return editor{shell}
}

// read gives the next entry, which is empty after Ctrl-C, or io.EOF after Ctrl-D.
func (e editor) read() (string, error) {
	text, err := e.Readline()
	if errors.Is(err, readline.ErrInterrupt) {
		return "", nil
	}
	return text, err
}

// historyFile gives the path of a file that can be written, or "" if the user wants no history.
func historyFile() (string, error) {
	path := os.Getenv("TDSL_HISTORY")
	if path == "none" {
		return "", nil
	}
	if path == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		path = filepath.Join(home, ".tdsl_history")
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return "", err
	}
	return path, file.Close()
}
