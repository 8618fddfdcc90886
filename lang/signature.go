package lang

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/tdsl/tdsl/lang/syntax"
)

// A signature says how a function takes its arguments.
type signature struct {
	name       string
	params     []string
	defaults   []Value // of a builtin: one for each parameter, nil if it has none
	positional int     // how many parameters can be given without a keyword
	rest       bool    // the parameter after those takes any more arguments, as a Tuple
	fields     bool    // the last parameter takes any other keywords, as a *Record
	inLibrary  bool    // it is neither the program's function nor the host's
}

var spelledDefaults = map[string]Value{"none": None{}, "true": true, "false": false}

// parseSignature reads "name(a, b=1, *rest, c=none, **fields)". A mistake in it is a bug, so it panics.
func parseSignature(text string) signature {
	name, list, _ := strings.Cut(strings.TrimSuffix(text, ")"), "(")
	sig := signature{name: name, positional: -1}
	for item := range strings.SplitSeq(list, ",") {
		param, spelled, optional := strings.Cut(strings.TrimSpace(item), "=")
		if strings.HasPrefix(param, "*") && sig.positional < 0 {
			sig.positional, sig.rest = len(sig.params), param != "*" && param[1] != '*'
		}
		sig.fields = strings.HasPrefix(param, "**")
		if param = strings.TrimLeft(param, "*"); param == "" {
			continue
		}
		var v Value
		if optional {
			v = parseDefault(spelled)
		}
		sig.params, sig.defaults = append(sig.params, param), append(sig.defaults, v)
	}
	if sig.positional < 0 {
		sig.positional = len(sig.params)
	}
	return sig
}

func parseDefault(spelled string) Value {
	if v, ok := spelledDefaults[spelled]; ok {
		return v
	}
	if text, err := strconv.Unquote(spelled); err == nil {
		return text
	}
	v, err := syntax.ParseNumber(spelled)
	if err != nil {
		panic("lang: a builtin has the default " + spelled)
	}
	return v
}

// bind puts arguments in the slots of their parameters. The slots already hold the defaults.
func (sig *signature) bind(slots, args []Value, keywords []string) {
	unnamed := len(args) - len(keywords)
	given := copy(slots[:sig.positional], args[:unnamed])
	if sig.rest {
		slots[sig.positional] = Tuple(slices.Clone(args[given:unnamed]))
	} else if given < unnamed {
		sig.tooMany(unnamed)
	}
	var others map[string]Value
	if sig.fields {
		others = map[string]Value{}
	}
	for i, keyword := range keywords {
		slot := slices.Index(sig.params, keyword)
		isRest := sig.rest && slot == sig.positional
		switch {
		case slot >= 0 && slot < given, isRest && given < unnamed:
			failf("%s got %s twice, by position and by keyword", sig.name, keyword)
		case isRest: // as in rand(shape=(2, 3))
			slots[slot] = Tuple{args[unnamed+i]}
		case slot >= 0 && !(sig.fields && slot == len(sig.params)-1):
			slots[slot] = args[unnamed+i]
		case sig.fields:
			others[keyword] = args[unnamed+i]
		default:
			failf("%s has no parameter %s (it takes %s)%s", sig.name, keyword, sig.list(), advise(sig.keywordAdvice(keyword), keyword, sig.params))
		}
	}
	if sig.fields {
		slots[len(sig.params)-1] = NewRecord(others)
	}
	for i, param := range sig.params {
		if slots[i] == nil {
			failf("%s is missing its argument %s%s", sig.name, param, sig.countAdvice(unnamed))
		}
	}
}

func (sig *signature) list() string {
	if len(sig.params) == 0 {
		return "none"
	}
	return strings.Join(sig.params, ", ")
}

func (sig *signature) tooMany(given int) {
	advice := ""
	if sig.fields {
		advice = "; write name=value"
	} else if sig.positional < len(sig.params) {
		advice = "; write " + strings.Join(sig.params[sig.positional:], "=, ") + "= as keywords"
	}
	failf("%s takes at most %s, but got %d%s", sig.name, plural(sig.positional, "argument"), given, advice+sig.countAdvice(given))
}

func (sig *signature) keywordAdvice(keyword string) string {
	if !sig.inLibrary {
		return ""
	}
	return cmp.Or(foreignKeywords[sig.name+"."+keyword], foreignKeywords[keyword])
}

func (sig *signature) countAdvice(given int) string {
	if advice, ok := foreignCalls[sig.name]; ok && sig.inLibrary && given > 0 {
		return "; " + advice
	}
	return ""
}
