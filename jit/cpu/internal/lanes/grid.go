package lanes

import "github.com/tdsl/tdsl/internal/sizes"

// A Box is the piece of a launch that one run of a program does. It lies within one part and one band.
type Box struct {
	RowFrom, RowTo, ColFrom, ColTo, Part, Band int64
	Pass
}

// A Pass tells apart the runs of a scatter that go over the same box.
type Pass struct {
	Drain            int64 // 0, or 1: see Program.Queued
	Share, LastShare int64 // see Program.Shared
}

// BoxFields names a box's numbers, in the order of Program.Box.
var BoxFields = [...]string{"rowFrom", "rowTo", "colFrom", "colTo", "part", "band", "drain", "share", "lastShare"}

// Fields lists a box's numbers likewise.
func (b Box) Fields() [len(BoxFields)]int64 {
	return [...]int64{b.RowFrom, b.RowTo, b.ColFrom, b.ColTo, b.Part, b.Band, b.Drain, b.Share, b.LastShare}
}

// A Grid cuts a table into boxes, numbered in row-major order.
type Grid struct {
	Rows, Cols       int
	BoxRows, BoxCols int
	Pass             // of every box
}

// Count is the number of boxes.
func (g Grid) Count() int { return sizes.CeilDiv(g.Rows, g.BoxRows) * sizes.CeilDiv(g.Cols, g.BoxCols) }

// Fill sets some boxes to the grid's, from a first one on.
func (g Grid) Fill(boxes []Box, first int) {
	band, part := 0, 0
	if first > 0 {
		across := sizes.CeilDiv(g.Cols, g.BoxCols)
		band, part = first/across, first%across
	}
	for i := range boxes {
		b := &boxes[i]
		b.RowFrom, b.RowTo = int64(band*g.BoxRows), int64(min(g.Rows, (band+1)*g.BoxRows))
		b.ColFrom, b.ColTo = int64(part*g.BoxCols), int64(min(g.Cols, (part+1)*g.BoxCols))
		b.Part, b.Band, b.Pass = int64(part), int64(band), g.Pass
		if part++; part*g.BoxCols >= g.Cols {
			band, part = band+1, 0
		}
	}
}
