package lang

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tdsl/tdsl/lang/syntax"
)

// Incomplete reports whether text stops in the middle of a statement, so that a REPL should read more.
func Incomplete(text string) bool {
	_, err := syntax.Parse("", text, syntax.Interactive)
	bad, ok := errors.AsType[*syntax.Error](err)
	return ok && bad.Incomplete
}

// Check finds, without running a script, its first syntax error or else every name that it never defines.
func Check(file, text string, host ...Builtin) []*Error {
	program, err := syntax.Parse(file, text, syntax.Script)
	if err != nil {
		return []*Error{outsideError(nil, err)}
	}
	known := append(builtinNames(hostBuiltins(host)), slices.Collect(maps.Keys(program.Binds))...)
	seen := map[string]bool{}
	for _, name := range known {
		seen[name] = true
	}
	var found []*Error
	for _, read := range program.Reads {
		if !seen[read.Name] {
			seen[read.Name] = true
			found = append(found, newError(&read.Pos, undefined(read.Name, known)))
		}
	}
	return found
}

// foreignNames says what to write for the names that users of other languages reach for.
var foreignNames = map[string]string{
	"np": "write NumPy's functions without np.", "jnp": "write JAX's functions without jnp.",
	"float16": "write f16", "bfloat16": "write bf16", "float32": "write f32", "float64": "write f64",
	"uint8": "write u8", "int32": "write i32", "int64": "write i64",
	"str": `write sprintf("%v", x)`, "dict": "write record(name=value)", "nil": "write none", "null": "write none",
	"copy": "arrays are values, so y = x is a copy", "item": "write float(x) or int(x)", "at": "write x[i] = v or x[i] += v",
	"jit": "everything is compiled, so call the function itself",
}

func undefined(name string, known []string) string {
	if advice, ok := foreignNames[name]; ok {
		return fmt.Sprintf("%s is not defined: %s", name, advice)
	}
	return name + " is not defined" + suggest(name, known)
}

// suggest gives "; did you mean x?" for the candidate that is nearest to a word, or nothing if none is near.
func suggest(word string, candidates []string) string {
	typed := []rune(strings.ToLower(word))
	best, least := "", min(len(typed)/3, 3)+1
	for _, candidate := range slices.Sorted(slices.Values(candidates)) {
		other := []rune(strings.ToLower(candidate))
		if candidate == word || max(len(other)-len(typed), len(typed)-len(other)) >= least || len(typed) > 100 {
			continue
		}
		if d := distance(typed, other); d < least {
			best, least = candidate, d
		}
	}
	if best == "" {
		return ""
	}
	return "; did you mean " + best + "?"
}

// distance counts the insertions, deletions, changes and swaps of neighbours that turn a into b.
func distance(a, b []rune) int {
	cost := make([][]int, len(a)+1)
	for i := range cost {
		cost[i] = make([]int, len(b)+1)
		for j := range cost[i] {
			switch {
			case i == 0 || j == 0:
				cost[i][j] = i + j
			case a[i-1] == b[j-1]:
				cost[i][j] = cost[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				cost[i][j] = 1 + min(cost[i-2][j-2], cost[i-1][j], cost[i][j-1])
			default:
				cost[i][j] = 1 + min(cost[i-1][j-1], cost[i-1][j], cost[i][j-1])
			}
		}
	}
	return cost[len(a)][len(b)]
}
