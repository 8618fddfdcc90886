package lang

import (
	"context"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tdsl/tdsl/internal/backend"
)

// idle is a backend that does no work, so that a benchmark times the interpreter alone.
type idle struct{ backend.Backend }

type idleBuffer struct{ size int }

func (b idleBuffer) Size() int  { return b.size }
func (idleBuffer) Retain()      {}
func (idleBuffer) Release()     {}
func (idleBuffer) Shared() bool { return false }

func (idle) Upload(size int, _ io.Reader) (backend.Buffer, error) { return idleBuffer{size}, nil }
func (idle) Constant(data []byte) (backend.Buffer, error)         { return idleBuffer{len(data)}, nil }

func (idle) Download(b backend.Buffer, w io.Writer) error {
	_, err := w.Write(make([]byte, b.Size()))
	return err
}

func (idle) Run(_ context.Context, job backend.Job) (results []backend.Buffer, err error) {
	for _, n := range job.Outputs {
		results = append(results, idleBuffer{n.Bytes()})
	}
	return results, nil
}

const network = `
fn loss(p, x, y) {
  logits = relu(x @ p.w1 + p.b1) @ p.w2
  return -mean(take_along_axis(log_softmax(logits), y[:, none], axis=1))
}
x, y = rand((1797, 64)), randint(0, 10, 1797)
p = record(w1=0.1 * randn((64, 32)), b1=zeros(32), w2=0.1 * randn((32, 10)))
`

// BenchmarkIteration gives the host's time for one iteration of a loop. Each program takes the number of iterations.
func BenchmarkIteration(b *testing.B) {
	for name, program := range map[string]string{
		"training, forced":   network + "for i in range(%d) { value, g = value_and_grad(loss)(p, x, y); p -= 0.5 * g; if value > 9 { break } }",
		"training, printing": network + "for i in range(%d) { p -= 0.5 * grad(loss)(p, x, y); if i %% 100 == 0 { print(loss(p, x, y)) } }",
		"numbers":            "i, total = 0, 0.0; while i < %d { total += i * 0.5; i += 1 }",
		"table":              "x = [1.0]; for i in range(%d) { x *= 0.999 ** i }; print(x)",
		"chain":              "fn f(x) { i = 0; while i < %d { x = sin(x); i += 1 }; return x }; print(grad(f)(1.0))",
		"chain, forced":      "fn f(x) { for i in range(%d) { x = sin(x); if x > 9 { break } }; return x }; print(grad(f)(1.0))",
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			require.NoError(b, New(idle{}, Options{}).Run(b.Context(), "iterations", fmt.Sprintf(program, b.N)))
		})
	}
}
