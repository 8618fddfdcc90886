package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/tdsl/tdsl/runtime"
)

// printProfile lists the steps that ran, the longest first.
func printProfile(device string, timings []runtime.Timing) {
	var total time.Duration
	launches := 0
	for _, t := range timings {
		total, launches = total+t.Time, launches+t.Calls
	}
	fmt.Fprintf(os.Stderr, "profile on %s: %s in %s\n", device, brief(total), counted(launches, "call"))
	if len(timings) == 0 {
		return
	}
	table := newTable(os.Stderr)
	fmt.Fprintln(table, "time\tshare\tcalls\teach\tGB/s\tkernel\tsource")
	for _, t := range timings {
		fmt.Fprintf(table, "%s\t%.1f%%\t%d\t%s\t%.1f\t%s\t%s\n",
			brief(t.Time), 100*float64(t.Time)/float64(max(1, total)), t.Calls, brief(t.Time/time.Duration(max(1, t.Calls))),
			float64(t.Bytes)/float64(max(1, t.Time.Nanoseconds())), t.Name, strings.ReplaceAll(t.Label, "\n", "; "))
	}
	table.Flush()
}
