package numpy

import (
	"slices"

	"github.com/tdsl/tdsl/internal/array"
	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/graph"
	"github.com/tdsl/tdsl/internal/op"
)

// A Sweep is how a window moves along the rows or the columns of an image. Its numbers are at least 1.
type Sweep struct {
	Size, Stride, Dilation int
	Padding                Width
}

// Reach is the number of positions that the window spans.
func (s Sweep) Reach() int { return (s.Size-1)*s.Dilation + 1 }

// windows lists every window of the images in the last two axes of x. The result has the axes (row of the window,
// column of the window, the other axes of x…, row, column). It is made of slices, so its derivative needs no scatter.
func (o *Ops) windows(x *graph.Node, sweeps [2]Sweep, fill dtype.Bits) *graph.Node {
	widths := append(make([]Width, x.Rank()-2), sweeps[0].Padding, sweeps[1].Padding)
	x = o.Pad(x, widths, o.Const(x.DType, fill))
	image := x.Shape[x.Rank()-2:]
	for i, s := range slices.Backward(sweeps[:]) {
		axis := x.Rank() - 2 + i
		if s.Reach() > image[i] {
			Failf("a window of %d by %d does not fit in an image of %d by %d", sweeps[0].Reach(), sweeps[1].Reach(), image[0], image[1])
		}
		x = o.slide(x, axis, s)
	}
	return x
}

// slide gives x a new first axis, for the place within a window that moves along another axis.
func (o *Ops) slide(x *graph.Node, axis int, s Sweep) *graph.Node {
	count := (x.Shape[axis]-s.Reach())/s.Stride + 1
	if s.Dilation == 1 && (s.Stride == s.Size || count == 1) { // the windows tile the image, so a view will do
		tiles := slices.Insert(x.Shape.With(axis, count), axis+1, s.Size)
		return o.MoveAxis(o.Reshape(o.Range(x, axis, 0, count*s.Size), tiles), axis+1, 0)
	}
	places := make([]Operand, s.Size)
	for k := range places {
		places[k] = o.Slice(x, graph.Along(x.Shape, axis, graph.Span{Start: k * s.Dilation, Step: s.Stride, Size: count}))
	}
	return o.Stack(places, 0)
}

func checkImages(x *graph.Node) {
	if x.Rank() != 3 && x.Rank() != 4 {
		Failf("images must have the axes (batch, channel, row, column), or the last three, not shape %v", x.Shape)
	}
}

// Conv2D correlates images with kernels whose axes are (output channel, input channel, row, column), and whose sizes
// the sweeps have. For each group of channels it is one product, of the kernels with all windows of all images.
func (o *Ops) Conv2D(x, w *graph.Node, sweeps [2]Sweep, groups int) *graph.Node {
	if checkImages(x); x.Rank() == 3 {
		return o.Squeeze(o.Conv2D(o.ExpandDims(x, 0), w, sweeps, groups), 0)
	}
	batch, outputs, inputs := x.Shape[0], w.Shape[0], w.Shape[1]
	if groups < 1 || outputs%groups != 0 || x.Shape[1]%groups != 0 {
		Failf("%d input and %d output channels do not make %d groups", x.Shape[1], outputs, groups)
	}
	if x.Shape[1]/groups != inputs {
		Failf("the images have shape %v, but kernels of shape %v take %d channels", x.Shape, w.Shape, inputs*groups)
	}
	patches := o.Permute(o.windows(x, sweeps, 0), []int{3, 0, 1, 2, 4, 5})
	depth, places := w.Shape[1:].Size(), patches.Shape[3:]
	y := o.MatMul(o.Reshape(w, array.Shape{groups, outputs / groups, depth}), o.Reshape(patches, array.Shape{groups, depth, places.Size()}))
	return o.SwapAxes(o.Reshape(y, array.Shape{outputs, batch, places[1], places[2]}), 0, 1)
}

// MaxPool2D takes the maximum of each window of images.
func (o *Ops) MaxPool2D(x *graph.Node, sweeps [2]Sweep) *graph.Node {
	checkImages(x)
	return o.Squeeze(o.Reduce(op.Max, o.windows(x, sweeps, op.Max.Identity(x.DType)), []int{0, 1}), 0, 1)
}
