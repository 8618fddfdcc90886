package tdsl_test

import (
	"context"
	"testing"

	"github.com/tdsl/tdsl"
)

// BenchmarkCall times a small fused function of resident tensors, from the call until the device has finished.
func BenchmarkCall(b *testing.B) {
	r, ctx := open(b, tdsl.Options{}), context.Background()
	f, total := r.fn("fn(x, y, a) = relu(a * x + y) - y"), r.fn("fn(x, y) = sum(x * y)")
	host := counting(256)
	x, y, out, rate := r.vector(host...), r.vector(host...), r.vector(host...), 2.0
	intoTensor := func() error { return f.Call(ctx, x, y, 2.0).Scan(out) }
	for _, c := range []struct {
		name string
		call func() error
	}{
		{"into a tensor", intoTensor},
		{"to a new tensor", func() error {
			var made *tdsl.Tensor
			defer func() { made.Free() }()
			return f.Call(ctx, x, y, 2.0).Scan(&made)
		}},
		{"to a Go number", func() error { return total.Call(ctx, x, y).Scan(new(float32)) }},
		{"from and into Go slices", func() error { return f.Call(ctx, host, y, 2.0).Scan(host) }},
		{"with a changing number", func() error { rate += 1e-3; return f.Call(ctx, x, y, rate).Scan(out) }},
	} {
		b.Run(c.name, func(b *testing.B) {
			thrice(func() { mustCall(b, c.call) })
			b.ReportAllocs()
			for b.Loop() {
				mustCall(b, c.call)
			}
		})
	}
	b.Run("on every core", func(b *testing.B) {
		b.RunParallel(func(turns *testing.PB) {
			for turns.Next() {
				mustCall(b, intoTensor)
			}
		})
	})
}

func mustCall(b *testing.B, call func() error) {
	if err := call(); err != nil {
		b.Error(err)
	}
}
