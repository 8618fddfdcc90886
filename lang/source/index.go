package source

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tdsl/tdsl/internal/array"
	"github.com/tdsl/tdsl/internal/graph"
	"github.com/tdsl/tdsl/internal/op"
)

// keys spells a window of an array, and gives the shape that they pick: a single position drops its axis.
func (b *block) keys(of array.Shape, w graph.Window) (keys []string, shape array.Shape) {
	for axis, s := range w {
		if s.Size == 1 && of[axis] > 1 {
			keys = append(keys, b.position(s, s.Start))
		} else {
			keys, shape = append(keys, b.span(s, of[axis])), append(shape, s.Size)
		}
	}
	return keys, shape
}

// position spells a place that moves with the offset of s.
func (b *block) position(s graph.Span, place int) string {
	if s.Offset == nil {
		return strconv.Itoa(place)
	}
	offset := b.terms[s.Offset].number
	if offset == "" {
		offset = call("int", b.full(s.Offset).text)
	} else if strings.HasPrefix(offset, "(") {
		offset = offset[1 : len(offset)-1]
	}
	switch {
	case place > 0:
		return fmt.Sprint(offset, " + ", place)
	case place < 0:
		return fmt.Sprint(offset, " - ", -place)
	}
	return offset
}

func (b *block) span(s graph.Span, extent int) string {
	first, end, past := 0, extent, s.Start+s.Step*(s.Size-1)+1
	if s.Step < 0 {
		first, end, past = extent-1, -1, past-2-extent // counted from the end, since -1 would mean the last element
	}
	start, stop := b.position(s, s.Start), b.position(s, past)
	if s.Offset == nil && s.Start == first {
		start = ""
	}
	if next := s.Start + s.Step*s.Size; s.Offset == nil && (next-end)*s.Step >= 0 {
		stop = ""
	}
	if s.Step == 1 {
		return start + ":" + stop
	}
	return fmt.Sprint(start, ":", stop, ":", s.Step)
}

// lineKeys spells an index that is the same in every line along the axis, as [:, i]. Otherwise it gives nil.
func (b *block) lineKeys(indices node, axis int) []string {
	t, count := b.terms[indices], indices.Shape[axis]
	if t.weak || t.aligned[axis] != count || t.shape.Size() != count {
		return nil
	}
	return append(slices.Repeat([]string{":"}, axis), t.reshaped(array.Shape{count}).text)
}

func (b *block) gather(n node) term {
	x := b.full(n.Args[0])
	if keys := b.lineKeys(n.Args[1], n.Axis()); keys != nil {
		return whole(index(x.at(postfix), keys), postfix, n.Shape)
	}
	return whole(call("take_along_axis", x.text, b.full(n.Args[1]).text, fmt.Sprint("axis=", n.Axis())), postfix, n.Shape)
}

// update writes the statements for an Update or a Scatter. They change the variable that holds the base if nothing
// else needs it, and otherwise a copy.
func (b *block) update(n node) term {
	target := b.full(n.Args[0])
	if !target.own || b.uses[n.Args[0]] > 1 || transparent(n.Args[0]) {
		target.level = postfix
		target = b.named(target)
	}
	if n.Kind == graph.Update {
		keys, shape := b.keys(n.Shape, n.Window())
		value := b.loose(n.Args[1])
		if !value.weak && len(shape) < n.Rank() {
			value = b.shaped(n.Args[1], shape)
		}
		b.line("%s = %s", index(target.text, keys), value.text)
		return target
	}
	assign, ok := map[op.Monoid]string{op.Sum: "+=", op.Last: "="}[n.Monoid]
	if !ok {
		return b.fail(n)
	}
	b.line("%s %s %s", index(target.text, b.scatterKeys(n.Args[1], n.Axis())), assign, b.loose(n.Args[2]).text)
	return target
}

func (b *block) scatterKeys(indices node, axis int) []string {
	if keys := b.lineKeys(indices, axis); keys != nil {
		return keys
	}
	keys := make([]string, indices.Rank())
	for other, extent := range indices.Shape {
		positions := whole(call("arange", strconv.Itoa(extent)), postfix, array.Shape{extent})
		keys[other] = positions.reshaped(padded(nil, indices.Rank()-other).With(0, extent)).text
	}
	keys[axis] = b.full(indices).text
	return keys
}
