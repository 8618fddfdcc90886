package emulator

// The functions here are for a process that runs under the emulator.

// AnyCall stands for every function of the driver, in Fail and Calls.
const AnyCall = ""

// SpinningWait stands, in Calls, for the waits in which the driver would keep a core busy however long they took.
const SpinningWait = "spinning wait"

// Fail lets skip more calls of a function of the driver, NVRTC or cuBLAS succeed, and makes the count after those
// return code and do nothing. A negative count never ends, and 0 cancels an earlier order. Names are as exported:
// "cuMemAlloc_v2".
func Fail(function string, code, skip, count int) {
	controls().fail(function, int32(code), skip, count)
}

// Calls counts the calls of a function so far, failed ones included.
func Calls(function string) int { return controls().calls(function) }

// Mistakes counts the calls that were refused as misuse. It shows those whose errors the caller ignored.
func Mistakes() int { return controls().mistakes() }

// HoldOptimiser makes NVRTC wait before any compile with full optimisation, until the function that it gives is called.
func HoldOptimiser() (release func()) {
	controls().holdOptimiser(true)
	return func() { controls().holdOptimiser(false) }
}

var resources = []string{
	"contexts", "streams", "events", "allocations", "bytes", "pinned allocations", "pools", "modules",
	"graphs", "graph executables", "programs", "cuBLAS handles", "pushed contexts", "other contexts", "address ranges", "segments",
}

// Live counts what has been made and not destroyed, by kind, leaving out the kinds of which there is none.
// "bytes" is the size of the "allocations", which are those on the device.
func Live() map[string]int {
	counts := map[string]int{}
	for _, kind := range resources {
		if count := controls().live(kind); count != 0 {
			counts[kind] = count
		}
	}
	return counts
}

type controlFunctions struct {
	fail          func(function string, code int32, skip, count int)
	calls, live   func(name string) int
	mistakes      func() int
	holdOptimiser func(bool)
}
