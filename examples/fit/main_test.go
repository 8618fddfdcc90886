package main

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tdsl/tdsl"
)

func TestTheSavedModelPredictsANewPoint(t *testing.T) {
	ctx, path := t.Context(), filepath.Join(t.TempDir(), "weights.safetensors")
	require.NoError(t, run(ctx, path))

	engine, err := tdsl.Open(tdsl.Options{})
	require.NoError(t, err)
	defer engine.Close()
	program, err := engine.Compile(ctx, tdsl.Script{Source: model})
	require.NoError(t, err)
	predict, err := program.Func(ctx, "predict")
	require.NoError(t, err)
	var p weights
	require.NoError(t, engine.Load(ctx, path).Scan(&p))
	var got []float64
	require.NoError(t, predict.Call(ctx, p, [][]float32{{1, 0.5}, {-0.5, 0.8}}).Scan(&got))
	require.InDeltaSlice(t, []float64{0.421, -0.384}, got, 0.08)
}
