package picture

import (
	"bytes"
	"encoding/base64"
	"encoding/xml"
	"image/png"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func indices(n int) []float64 {
	xs := make([]float64, n)
	for i := range xs {
		xs[i] = float64(i)
	}
	return xs
}

func TestChartAsText(t *testing.T) {
	chart := Chart{X: indices(5), Series: [][]float64{{0, 0, math.NaN(), 4, 4}}}
	assert.Equal(t, ""+
		"4 ┤       ⠉⠉⠉\n"+
		"  │\n"+
		"2 ┤\n"+
		"  │\n"+
		"0 ┤⣀⣀⣀\n"+
		"  └──────────\n"+
		"   0        4\n", chart.Text(Screen{}))
}

func TestThinningKeepsPeaks(t *testing.T) {
	y := make([]float64, 100_000)
	y[31_337], y[31_340] = 5, -5
	chart := Chart{X: indices(len(y)), Series: [][]float64{y}}
	run := chart.strokes(0, spanOf(chart.X), spanOf(y), 100)[0]
	assert.LessOrEqual(t, len(run), 4*101)
	var heights []float64
	for _, point := range run {
		heights = append(heights, point.Y)
	}
	assert.Equal(t, span{0, 1}, spanOf(heights))
}

func TestImageAsText(t *testing.T) {
	image := Image{Height: 2, Width: 2, Channels: 1, Values: []float64{9, 0, math.NaN(), 1}}
	assert.Equal(t, "@@\n??..\n2 × 2, from 0 to 9\n", image.Text(Screen{}))
}

func TestSVGSuitsAnyViewer(t *testing.T) {
	var svg strings.Builder
	require.NoError(t, (&Image{Height: 1, Width: 2, Channels: 1, Values: []float64{0, 1}}).Encode(&svg, "svg"))
	_, embedded, found := strings.Cut(svg.String(), `"data:image/png;base64,`)
	require.True(t, found)
	_, err := png.DecodeConfig(base64.NewDecoder(base64.StdEncoding, strings.NewReader(embedded)))
	assert.NoError(t, err)
	assert.Contains(t, svg.String(), "sans-serif")
}

func TestAnyValuesCanBeDrawn(t *testing.T) {
	for _, values := range [][]float64{
		{7}, {1, 1, 1}, {math.NaN(), math.Inf(1)}, {-math.MaxFloat64, math.MaxFloat64}, {0, 5e-324, 2e-323}, {1, 1 + 3e-16},
	} {
		for _, p := range []Picture{
			&Chart{Title: "a < b", X: indices(len(values)), Series: [][]float64{values}, Labels: []string{"&"}},
			&Image{Height: 1, Width: len(values), Channels: 1, Values: values},
		} {
			assert.NotContains(t, p.Text(Screen{80, 24, true}), "NaN")
			var raster, vector bytes.Buffer
			require.NoError(t, p.Encode(&raster, "png"))
			_, err := png.DecodeConfig(&raster)
			assert.NoError(t, err)
			require.NoError(t, p.Encode(&vector, "svg"))
			assert.NoError(t, xml.Unmarshal(vector.Bytes(), new(struct{})))
		}
	}
}
