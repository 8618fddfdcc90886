// Gradient prints the gradient of a function, on the GPU if there is one.
package main

import (
	"context"
	"fmt"

	"github.com/tdsl/tdsl"
)

func main() {
	ctx := context.Background()
	engine := must(tdsl.Open(tdsl.Options{}))
	defer engine.Close()
	program := must(engine.Compile(ctx, tdsl.Script{Source: "fn f(x) = sum(x ** 3)"}))
	gradient := must(program.Func(ctx, "grad(f)"))
	var slopes []float32
	if err := gradient.Call(ctx, []float32{1, 2, 3}).Scan(&slopes); err != nil {
		panic(err)
	}
	fmt.Println(slopes) // [3 12 27]
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
