//go:build ignore

// Report reads the output of go test -json. It prints each package's verdict, the output of what failed, and why
// tests were skipped. It fails if a test failed, if none ran, or if one was skipped for a reason that -allow does not match.
package main

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
)

type event struct{ Action, Package, Test, Output string }

// message matches a line that a test logged, also one quoted from a child process.
var message = regexp.MustCompile(`(?m)\w+\.go:\d+: ([^|].*)$`)

type report struct {
	output  map[string]string   // of each test and package that is still running
	counts  map[string]int      // of tests, by verdict
	skipped map[string][]string // tests, by reason
	failed  bool
}

func (r *report) add(e event) {
	name := strings.TrimSpace(e.Package + " " + e.Test)
	switch e.Action {
	case "output":
		r.output[name] += e.Output
	case "build-output":
		fmt.Print(e.Output)
	case "pass", "fail", "skip":
		r.end(name, e)
		delete(r.output, name)
	}
}

func (r *report) end(name string, e event) {
	if e.Test != "" {
		r.counts[e.Action]++
	}
	switch {
	case e.Action == "fail":
		r.failed = true
		fmt.Print(r.output[name])
	case e.Action == "pass" && e.Test == "":
		fmt.Print(strings.TrimPrefix(r.output[name], "PASS\n"))
	case e.Action == "skip" && e.Test != "":
		reason := "no reason given"
		for _, match := range message.FindAllStringSubmatch(r.output[name], -1) {
			reason = match[1]
		}
		r.skipped[reason] = append(r.skipped[reason], name)
	}
}

func main() {
	allow := flag.String("allow", "^$", "a regular expression for the reasons for which a test may be skipped")
	flag.Parse()
	r := report{output: map[string]string{}, counts: map[string]int{}, skipped: map[string][]string{}}
	lines := bufio.NewScanner(os.Stdin)
	lines.Buffer(nil, 1<<26)
	for lines.Scan() {
		var e event
		if json.Unmarshal(lines.Bytes(), &e) != nil {
			fmt.Println(lines.Text())
		}
		r.add(e)
	}
	for _, name := range slices.Sorted(maps.Keys(r.output)) {
		if r.failed && strings.Count(r.output[name], "\n") > 3 {
			fmt.Printf("%s did not finish:\n%s", name, r.output[name])
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(r.skipped)) {
		verdict := "skipped"
		if !regexp.MustCompile(*allow).MatchString(reason) {
			verdict, r.failed = "FAIL: must not be skipped here", true
		}
		fmt.Printf("%s (%s):\n  %s\n", verdict, reason, strings.Join(r.skipped[reason], "\n  "))
	}
	fmt.Printf("%d passed, %d failed, %d skipped\n", r.counts["pass"], r.counts["fail"], r.counts["skip"])
	if r.failed || lines.Err() != nil || r.counts["pass"] == 0 {
		os.Exit(1)
	}
}
