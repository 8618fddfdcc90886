package lang

import (
	"slices"
	"strings"
)

// foreignNames says what to write for the names that users of NumPy, JAX and Python reach for.
var foreignNames = byName(map[string]string{
	"np numpy":    "write NumPy's functions without np.",
	"jnp jax":     "write JAX's functions without jnp. or jax.",
	"float16":     "write f16",
	"bfloat16":    "write bf16",
	"float32":     "write f32",
	"float64":     "write f64",
	"uint8":       "write u8",
	"int32":       "write i32",
	"int64":       "write i64",
	"str":         `write sprintf("%v", x)`,
	"dict":        "write record(name=value)",
	"list tolist": "write tuple(x)",
	"append":      "write t += (item,) for a tuple, and concat((a, b)) for arrays",
	"copy":        "arrays are values, so y = x is a copy",
	"item":        "write float(x) or int(x)",
	"at":          "write x[i] = v or x[i] += v",
	"jit":         "everything is compiled, so call the function itself",
	"help":        "write :help NAME in the REPL, or run tdsl doc NAME",
	"exit quit":   "write :quit in the REPL, or press Ctrl-D",

	"math linalg random torch":                "there are no modules, so write sqrt(x), solve(a, b) or randn(shape)",
	"nil null newaxis":                        "write none",
	"add subtract multiply divide mod":        "write the operator, one of + - * / %",
	"logical_and logical_or logical_not":      "write the operator, one of & | ~",
	"vstack hstack column_stack":              "write concat((a, b), axis=), or stack((a, b), axis=) for a new axis",
	"nonzero flatnonzero argwhere":            positionsAdvice,
	"isclose allclose":                        "write abs(a - b) <= tolerance, or assert_close(a, b)",
	"nansum nanmean nanmax nanmin nan_to_num": "replace NaN by where(isnan(x), 0, x), or drop it by x[~isnan(x)]",
	"loadtxt genfromtxt read_csv":             "write load(path)",
	"unsqueeze":                               "write expand_dims",
	"backward":                                "write grad(f)(x)",
	"empty":                                   "write zeros",
	"identity":                                "write eye",
	"percentile":                              "write quantile(x, q), with q from 0 to 1",
	"det":                                     "slogdet(a) gives the sign and the log of the determinant",
	"svd eig eigh qr pinv lstsq":              "the linear algebra is solve, inv, cholesky and slogdet",
})

const (
	positionsAdvice = "x[mask] gives the elements where a mask is true, and arange(mask.size)[ravel(mask)] their positions"
	shapeAdvice     = "a shape is one tuple, as in zeros((2, 3))"
)

// foreignKeywords is the same for the keywords that builtins lack. An entry for "builtin.keyword" comes first.
var foreignKeywords = byName(map[string]string{
	"dim":                       "write axis=",
	"out":                       "arrays are values, so assign the result",
	"where":                     "select first, as in mean(x[mask]) or sum(where(mask, x, 0), axis=0)",
	"sum.initial prod.initial":  "combine it with the result, as in initial + sum(x) or initial * prod(x)",
	"max.initial min.initial":   "combine it with the result, as in maximum(initial, max(x)) or minimum(initial, min(x))",
	"norm.ord":                  "the norm is always Euclidean, so write sum(abs(x)) for ord=1 and max(abs(x)) for ord=inf",
	"take.mode":                 `write clip(indices, 0, n - 1) for mode="clip", and indices % n for mode="wrap"`,
	"load.delimiter load.sep":   "write separator=",
	"load.usecols":              "write columns=",
	"load.skiprows load.header": "titles and a header are found and skipped without it",
	"print.end print.sep":       "write printf(format, values…)",
})

// foreignCalls is the same for a builtin that gets more or fewer arguments than it takes.
var foreignCalls = map[string]string{
	"where": positionsAdvice,
	"norm":  foreignKeywords["norm.ord"],
	"zeros": shapeAdvice,
	"ones":  shapeAdvice,
}

// byName gives each of the names in a key an entry of its own.
func byName(groups map[string]string) map[string]string {
	table := map[string]string{}
	for names, advice := range groups {
		for name := range strings.FieldsSeq(names) {
			table[name] = advice
		}
	}
	return table
}

// advise gives the end of a message about an unknown word: some advice if there is any, or else the nearest candidate.
func advise(advice, word string, candidates []string) string {
	if advice != "" {
		return ": " + advice
	}
	return suggest(word, candidates)
}

func undefined(name string, known []string) string {
	return name + " is not defined" + advise(foreignNames[name], name, known)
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
