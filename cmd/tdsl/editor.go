package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/reeflective/readline"
	"github.com/reeflective/readline/inputrc"

	"github.com/tdsl/tdsl/lang"
)

// An editor reads entries from a terminal. It edits a whole block at once, and a paste arrives as one entry.
type editor struct {
	*readline.Shell
	session *lang.Session
}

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
	shell.SyntaxHighlighter = func(line []rune) string { return string(line) + makeRoom }
	e := editor{shell, session}
	if !hasColor(os.Stdout) {
		e.avoidColor()
	}
	shell.Keymap.Register(map[string]func(){"complete": e.complete, "add-line": func() { e.insert("\n") }})
	for key, action := range map[string]string{
		"\t": "complete", string(inputrc.Enmeta('\r')): "add-line",
		`\M-[A`: "up-line-or-history", `\M-[B`: "down-line-or-history",
		`\M-OA`: "up-line-or-history", `\M-OB`: "down-line-or-history",
	} {
		shell.Config.Bind("emacs", inputrc.Unescape(key), action, false)
	}
	if path, err := historyFile(); err != nil {
		warn(fmt.Sprintf("the history will not be kept: %v", err))
	} else if path != "" {
		shell.History.AddFromFile("history", path)
	}
	return e
}

// makeRoom scrolls, if need be, so that there are two rows below the cursor. The editor steps below the entry and
// back, and on a screen's last row that would climb over the output.
const makeRoom = "\x1bD\x1bD\x1b[2A"

var styleCode = regexp.MustCompile(`\x1b\[[\d;]*m`)

// avoidColor works around the library, which knows nothing of NO_COLOR. It colours comments, hints, and the list of
// matches in an incremental search.
func (e editor) avoidColor() {
	e.Config.Set("comment-begin", "\x00")                     // so that nothing typed is a comment
	delete(e.Config.Binds["emacs"], inputrc.Unescape(`\M-#`)) // which would insert that
	e.Config.Bind("emacs", inputrc.Unescape(`\C-r`), "non-incremental-reverse-search-history", false)
	e.Hint.SetProvider(func([]rune, int) []rune { // which runs before each redraw
		if hint := e.Hint.Text(); styleCode.MatchString(hint) {
			e.Hint.Set(styleCode.ReplaceAllString(hint, ""))
		}
		return nil
	})
}

func (e editor) insert(text string) { e.Cursor().InsertAt([]rune(text)...) }

// complete is the Tab key. It inserts what all the candidates share, or else lists them. At the start of a line it indents.
func (e editor) complete() {
	e.History.Save()
	before := string((*e.Line())[:e.Cursor().Pos()])
	if strings.TrimSpace(before[strings.LastIndexByte(before, '\n')+1:]) == "" {
		e.insert("  ")
		return
	}
	word, candidates := complete(e.session, before)
	if shared := sharedPrefix(candidates); len(shared) > len(word) {
		e.insert(shared[len(word):])
	}
	if len(candidates) > 1 {
		e.Hint.SetTemporary(listWords(candidates, screenOf(os.Stdout).Columns))
	}
}

func sharedPrefix(words []string) string {
	if len(words) == 0 {
		return ""
	}
	first, last, n := []rune(slices.Min(words)), []rune(slices.Max(words)), 0
	for n < min(len(first), len(last)) && first[n] == last[n] {
		n++
	}
	return string(first[:n])
}

// listWords fills a few lines with words.
func listWords(words []string, columns int) string {
	const most = 5
	lines := []string{words[0]}
	for i, word := range words[1:] {
		switch last := &lines[len(lines)-1]; {
		case len(*last)+2+len(word) < columns:
			*last += "  " + word
		case len(lines) < most:
			lines = append(lines, word)
		default:
			return fmt.Sprintf("%s\r\nand %d more", strings.Join(lines, "\r\n"), len(words)-1-i)
		}
	}
	return strings.Join(lines, "\r\n")
}

// read gives the next entry, which is empty after Ctrl-C, or io.EOF after Ctrl-D.
func (e editor) read() (string, error) {
	// A row of spaces wraps only if the cursor is in mid-line, so the prompt never overwrites unfinished output.
	fmt.Printf("%*s\r\x1b[K", screenOf(os.Stdout).Columns, "")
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
