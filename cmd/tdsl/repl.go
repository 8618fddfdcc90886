package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"strings"

	"github.com/tdsl/tdsl/lang"
)

// A repl runs entries, one after another, in one session. An entry is code, or a command that starts with a colon.
type repl struct {
	*workspace
	failed bool // some entry has
}

// errQuit ends the REPL.
var errQuit = errors.New("quit")

func runREPL(s *settings) error {
	w, err := s.open(nil)
	if err != nil {
		return err
	}
	defer w.close()
	r := &repl{workspace: w}
	if isTerminal(os.Stdin) && isTerminal(os.Stdout) {
		return r.converse()
	}
	err = r.feed(untilInterrupt(), "<stdin>", os.Stdin)
	switch {
	case err != nil && err != errQuit:
		return err
	case r.failed:
		return errReported
	}
	return nil
}

// converse reads entries from the line editor. Ctrl-C ends only the entry.
func (r *repl) converse() error {
	fmt.Printf("tdsl %s on %s\n:help lists the commands; Ctrl-D quits.\n", release(), r.describeDevice())
	signal.Notify(make(chan os.Signal, 1), os.Interrupt) // between entries too
	editor := newEditor(r.Session)
	for count := 1; ; count++ {
		text, err := editor.read()
		if err == io.EOF {
			return nil
		}
		if err != nil {
			return err
		}
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
		name := fmt.Sprintf("<entry %d>", count)
		if strings.Contains("\n"+text, "\n:") { // a paste may mix commands with code
			err = r.feed(ctx, name, strings.NewReader(text))
		} else {
			err = r.enter(ctx, name, text)
		}
		stop()
		if err == errQuit {
			return nil
		}
		if errors.Is(err, context.Canceled) {
			fmt.Println() // past the terminal's ^C
		}
		report(err)
	}
}

// feed runs the entries of a stream. It goes on after an error, as a person at the prompt would.
func (r *repl) feed(ctx context.Context, name string, input io.Reader) error {
	entries := entryReader{Reader: bufio.NewReader(input)}
	for ctx.Err() == nil {
		above := entries.lines
		text, err := entries.next()
		if err == io.EOF {
			return nil
		}
		if err != nil {
			return err
		}
		if !isCommand(text) {
			text = strings.Repeat("\n", above) + text // so that errors give the line in the stream
		}
		if err = r.enter(ctx, name, text); err == errQuit || errors.Is(err, context.Canceled) {
			return err
		}
		r.failed = report(err) != 0 || r.failed
	}
	return ctx.Err()
}

func (r *repl) enter(ctx context.Context, name, text string) error {
	if isCommand(text) {
		return r.command(ctx, name, text)
	}
	_, err := r.Interactive(ctx, name, text)
	return err
}

func isCommand(text string) bool { return strings.HasPrefix(strings.TrimSpace(text), ":") }

// isComplete reports whether an entry needs no more lines.
func isComplete(text string) bool {
	if isCommand(text) {
		c, argument, err := parseCommand(text)
		return err != nil || c.argument != "EXPR" || !lang.Incomplete(argument)
	}
	return !lang.Incomplete(text)
}

// An entryReader cuts a stream into entries.
type entryReader struct {
	*bufio.Reader
	lines int
}

var (
	ifBlock  = regexp.MustCompile(`(?s)^\s*if\b.*}`)
	elseLine = regexp.MustCompile(`^\s*else\b`)
)

func (r *entryReader) next() (text string, err error) {
	for text == "" || !isComplete(text) || ifBlock.MatchString(text) && r.elseFollows() {
		line, err := r.ReadString('\n')
		text += line
		r.lines++
		if err == io.EOF && text != "" {
			break
		}
		if err != nil {
			return "", err
		}
	}
	return text, nil
}

// elseFollows waits for the next line, because else may start one.
func (r *entryReader) elseFollows() bool {
	r.Peek(1) // an error comes again with the next read
	ahead, _ := r.Peek(r.Buffered())
	return elseLine.Match(ahead)
}
