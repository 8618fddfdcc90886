package library

import (
	"embed"
	"fmt"

	"github.com/tdsl/tdsl/internal/plan"
	"github.com/tdsl/tdsl/internal/sizes"
)

//go:embed kernels
var kernels embed.FS

// A variant is a kernel, with the declarations that its file takes as given. It lies in the file named after it.
type variant struct{ entry, given string }

func (v variant) source() string {
	return "typedef long long i64;\n\n" + v.given + "\n" + file(v.entry)
}

func file(name string) string {
	text, err := kernels.ReadFile(fmt.Sprintf("kernels/%s.cuh", name))
	if err != nil {
		panic(err)
	}
	return string(text)
}

func (r *Recipe) launch(v variant, blocks, threads int, args ...Arg) {
	r.Launches = append(r.Launches, Launch{v.source(), v.entry, blocks, threads, args})
}

// reserve sets some scratch memory aside.
func (r *Recipe) reserve(bytes int) Arg {
	start := r.Scratch
	r.Scratch += sizes.RoundUp(bytes, plan.Alignment)
	return Arg{Base: InScratch, Value: start}
}

// absent is a null pointer.
var absent Arg

func number(n int) Arg { return Arg{Value: n} }

func buffer(id plan.BufferID, offset int) Arg { return Arg{InBuffer, id, offset} }
