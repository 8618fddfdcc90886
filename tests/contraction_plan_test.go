package tests

import (
	"context"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tdsl/tdsl/fuse"
	"github.com/tdsl/tdsl/internal/backend"
	"github.com/tdsl/tdsl/internal/kernel"
	"github.com/tdsl/tdsl/internal/plan"
	"github.com/tdsl/tdsl/internal/target"
	"github.com/tdsl/tdsl/lang"
	"github.com/tdsl/tdsl/tests/tier"
)

// A planOnly is a backend that computes nothing, and keeps the job that it is asked to explain.
type planOnly struct {
	backend.Backend
	explain func(backend.Job)
}

type noMemory int

func (n noMemory) Size() int  { return int(n) }
func (noMemory) Retain()      {}
func (noMemory) Release()     {}
func (noMemory) Shared() bool { return false }

func (planOnly) Stats() backend.Stats { return backend.Stats{} }

func (planOnly) Upload(size int, _ io.Reader) (backend.Buffer, error) { return noMemory(size), nil }
func (planOnly) Constant(data []byte) (backend.Buffer, error)         { return noMemory(len(data)), nil }

func (planOnly) Run(_ context.Context, job backend.Job) (results []backend.Buffer, _ error) {
	for _, n := range job.Outputs {
		results = append(results, noMemory(n.Bytes()))
	}
	return results, nil
}

func (p planOnly) Explain(job backend.Job) (backend.Explanation, error) {
	p.explain(job)
	return backend.Explanation{}, nil
}

// A fullSized is an expression at the size of a real network, and the kernels on tensor cores that it should become on Hopper.
type fullSized struct {
	expression string
	forms      []string
	roles      kernel.Roles // of the first
	skips      bool         // it tests which tiles are needed
}

const fullSizedInputs = `fn half(*shape) = bf16(randn(shape))
x, w, deep, bias = half(8192, 768), half(768, 3072), half(3072, 768), half(3072)
packed, small, images, taps = i8(randint(-9, 9, (768, 3072))), half(64, 64), half(256, 128, 16, 16), half(256, 128, 3, 3)
q, k, v = half(8, 1024, 64), half(8, 1024, 64), half(8, 1024, 64)
document, real = randint(0, 9, 1024), rand((8, 1, 1024)) < 0.5
`

var fullSizedContractions = map[string]fullSized{
	"a plain product":    {expression: "x @ w"},
	"f32":                {expression: "gelu(f32(x) @ f32(w))"},
	"an epilogue":        {expression: "gelu(x @ w + bias)", forms: []string{"product"}, roles: kernel.WithFinisher},
	"a wide epilogue":    {expression: "matmul(x, w, dtype=f32) + bias", forms: []string{"product"}, roles: kernel.WithFiller},
	"a long inner axis":  {expression: "(w.T @ w) @ deep + 1"},
	"packed weights":     {expression: "x[:16] @ (bf16(packed) * bias)", forms: []string{"product"}},
	"a convolution":      {expression: "conv2d(images, taps, padding=1)", forms: []string{"product"}, roles: kernel.WithFiller},
	"a chain":            {expression: "relu(relu(x.reshape(-1, 64) @ small) @ small) @ small", forms: []string{"chain"}},
	"a stream":           {expression: "argmax(x.reshape(-1, 64) @ k[0].T, axis=1)", forms: []string{"stream"}},
	"attention":          {expression: "softmax(q @ k.mT / 8) @ v", forms: []string{"attention"}},
	"causal attention":   {expression: "softmax(where(arange(1024)[:, none] >= arange(1024), q @ k.mT / 8, -inf)) @ v", forms: []string{"attention"}, skips: true},
	"a mask from data":   {expression: "softmax(where(document[:, none] == document, q @ k.mT / 8, -inf)) @ v", forms: []string{"attention"}, skips: true},
	"padded keys":        {expression: "softmax(where(real, q @ k.mT / 8, -inf)) @ v", forms: []string{"attention"}, skips: true},
	"attention's slopes": {expression: "grad(fn(t) = sum(f32(softmax(t[0] @ t[1].mT) @ t[2]) ** 2))((q, k, v))", forms: []string{"attention", "attention", "attention"}},
}

func (c fullSized) explain(t *testing.T, use func(backend.Job)) {
	session := lang.New(planOnly{explain: use}, lang.Options{})
	defer session.Close()
	require.NoError(t, session.Run(t.Context(), "sized.tdsl", fmt.Sprintf("%sexplain(fn() = %s)", fullSizedInputs, c.expression)))
}

// contractions lists the launches on tensor cores in the expression's plan.
func (c fullSized) contractions(t *testing.T, device target.Target) (launches []*plan.Launch) {
	c.explain(t, func(job backend.Job) {
		planner := fuse.New(device)
		p := planner.Plan(planner.Structure(job)).Plan
		require.NoError(t, plan.VerifyKernels(p, device))
		plan.Walk(p.Steps, func(step plan.Step) {
			if launch, ok := step.(*plan.Launch); ok && launch.Kernel.Contraction != nil {
				launches = append(launches, launch)
			}
		})
	})
	return launches
}

func TestProductsTakeTheirForms(t *testing.T) {
	for name, c := range fullSizedContractions {
		t.Run(name, func(t *testing.T) {
			var forms []string
			for i, launch := range c.contractions(t, target.CUDA(90, 132)) {
				k := launch.Kernel.Contraction
				if forms = append(forms, launch.Kernel.Schedule.Preset); i == 0 {
					assert.Equal(t, c.roles, k.Roles)
					assert.Equal(t, c.skips, k.Loop != nil && k.Loop.Needed != nil)
				}
			}
			assert.Equal(t, c.forms, forms)
			assert.Empty(t, c.contractions(t, target.CUDA(75, 40)), "on a card with no such instructions")
		})
	}
}

func TestTheVerifierRefusesABadTiling(t *testing.T) {
	hopper := target.CUDA(90, 132)
	for rule, spoil := range map[string]func(*kernel.Contraction){
		"each warpgroup takes its rows": func(c *kernel.Contraction) { c.Warpgroups = 1 },
		"too much shared memory":        func(c *kernel.Contraction) { c.Stages = 9 },
		"one stage must be free":        func(c *kernel.Contraction) { c.Stages = 1 },
		"it takes roles":                func(c *kernel.Contraction) { c.Roles = kernel.NoRoles },
		"within its barriers":           func(c *kernel.Contraction) { c.Stages = 2 },
		"whole panels":                  func(c *kernel.Contraction) { c.Cols.Width = 176 },
		"no instruction":                func(c *kernel.Contraction) { c.Cols.Width = 100 },
	} {
		launch := fullSizedContractions["an epilogue"].contractions(t, hopper)[0]
		spoil(launch.Kernel.Contraction)
		assert.ErrorContains(t, launch.Kernel.VerifySchedule(launch.Domain, hopper), rule)
	}
}

// TestContractionsCompile gives real NVRTC each form, with both kinds of instruction.
func TestContractionsCompile(t *testing.T) {
	for i, with := range toolchains(t) {
		for name, c := range fullSizedContractions {
			if c.forms != nil && with.target.Has(target.WarpProducts) && tier.Tries(i+len(name), 7) {
				t.Run(with.name+"/"+name, func(t *testing.T) {
					t.Parallel()
					for _, launch := range c.contractions(t, with.target) {
						_, err := with.build(with.dialect.Source(launch.Kernel))
						require.NoError(t, err)
					}
				})
			}
		}
	}
}
