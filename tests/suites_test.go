package tests

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tdsl/tdsl/internal/array"
	"github.com/tdsl/tdsl/internal/backend"
	"github.com/tdsl/tdsl/internal/files"
	"github.com/tdsl/tdsl/internal/graph"
	"github.com/tdsl/tdsl/internal/op"
	"github.com/tdsl/tdsl/internal/reference"
	"github.com/tdsl/tdsl/runtime"
	"github.com/tdsl/tdsl/tests/generate"
)

// TestFunctionsAgainstNumPy uses NumPy's validation sets, and holds the reference to them too.
// Each field is named for a function, and has a row of arguments and a row of results.
func TestFunctionsAgainstNumPy(t *testing.T) {
	needPublicData(t)
	functions := map[string]op.Op{}
	for o := range op.Count {
		functions[o.String()] = o
	}
	for name, b := range map[string]backend.Backend{device: open(t, runtime.Options{}), "reference": reference.New()} {
		for _, file := range []string{"ulp_f32.npz", "ulp_f64.npz"} {
			t.Run(name+"/"+file, func(t *testing.T) {
				t.Parallel()
				fields := loadRecord(t, "suites/"+file)
				require.NotEmpty(t, fields)
				for field, table := range fields {
					function, _, _ := strings.Cut(field, "_")
					require.Contains(t, functions, function)
					half := len(table.Data) / 2
					x := &array.Array{DType: table.DType, Shape: table.Shape[1:], Data: table.Data[:half]}
					want := &array.Array{DType: x.DType, Shape: x.Shape, Data: table.Data[half:]}
					g := graph.New()
					input, o := g.Input(x.DType, x.Shape), functions[function]
					got := execute(t, b, generate.Program{Inputs: map[*graph.Node]*array.Array{input: x}, Outputs: []*graph.Node{g.Map(o, input)}})
					holdToAccuracy(t, o, x, x, got[0], want)
				}
			})
		}
	}
}

func loadRecord(t *testing.T, path string) map[string]*array.Array {
	fields := map[string]*array.Array{}
	require.NoError(t, files.Load(t.Context(), os.DirFS(publicData), path, files.Options{}, func(in files.Incoming) error {
		a := array.New(in.DType, in.Shape)
		_, err := io.ReadFull(in.Data, a.Data)
		if in.Transposed {
			g := graph.New()
			a = reference.Apply(g.Transpose(g.Input(a.DType, a.Shape)), a)
		}
		fields[in.Name] = a
		return err
	}))
	return fields
}
