// Package lanes lowers a kernel to the program that both CPU executors run.
//
// A program covers one box of the kernel's table. It takes the axis of Schedule.Lanes in blocks of neighbouring lanes,
// and the other axis one by one. A register is a scalar, or is wide: it has an element for each lane of the block.
// Lowering settles everything that could show in a result, the order of reductions included, so the executors are
// interchangeable, and each is a plain reading of a few instructions. It also does the work that both would want:
//
//   - An index that is linear in the lane stays a scalar and a stride. To keep a quotient or remainder so, the block
//     is cut short where the quotient would change.
//   - A block is also cut where a comparison would change, and then only the chosen side of a selection is computed.
//   - An operand that lies across the lanes is first copied, a tile at a time, in the order in which it is stored.
//   - So is an operand that every row shares, if its elements lie apart or end within a vector.
//   - Short rows that lie one in each lane are transposed as a whole.
//   - Short rows go through their phases in batches, so that what each computes once is done in lanes too, and so
//     are the last steps of its reductions.
//   - A sweep that computes much fetches the memory that the other sweeps will only stream through.
//   - Whatever does not change in a loop is computed before it, and nothing is computed twice.
//   - The 16-bit floats live in f32 registers, and are rounded after each operation. Bool is U8.
package lanes

import (
	"slices"

	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/op"
	"github.com/tdsl/tdsl/jit/cpu/internal/elem"
)

// A Program is a lowered kernel.
type Program struct {
	AlongRows bool // which axis the lanes lie along
	Width     int  // the most lanes in a block
	Cuttable  bool // a box may have any of the columns, and not just a whole part
	Tiled     bool // a box may have at most TileRows rows
	// Queued says that a box is some of one row, and runs twice. The first run leaves the indices and values of its
	// updates in the first two scratch buffers, which the caller provides. The second has Drain set, and makes the updates.
	Queued bool
	// Shared says that a box may run several times at once, each for one Share of its updates. The number of shares is a power of two.
	Shared  bool
	Buffers []Buffer // the kernel's, then scratch
	Box     []*Reg   // as the fields of a Box
	Scalars []*Reg   // the kernel's arguments
	Consts  []*Reg
	Regs    int // every register's ID is below this
	Body    []*Instr
}

// A Buffer is memory that a program reads or writes.
type Buffer struct {
	Name      string
	DType     dtype.DType // as in a Reg
	NoAlias   bool        // as in a kernel
	PerColumn int         // if not 0, the executor provides the buffer, with so many elements for each column of the box, and SpareElements more
}

// SpareElements is the room after a scratch buffer's elements, for the rest of a vector of bytes.
const SpareElements = 64

// A Reg is a register. Unless it is Mutable, one instruction sets it, or the executor does before the program starts.
type Reg struct {
	ID      int
	DType   dtype.DType // never Bool or BF16; F16 is the bits of either 16-bit float
	Wide    bool
	Mutable bool // first set by a Move or a When
	Const   bool
	Bits    dtype.Bits // of a Const

	scope *scope // the outermost in which it can be read
	from  *Instr // the Apply that sets it, if one does
}

// Is reports whether r is the integer constant n.
func (r *Reg) Is(n int64) bool { return r != nil && r.Const && r.DType.Int(r.Bits) == n }

// IsOneAfter reports whether r is known to be other + 1.
func (r *Reg) IsOneAfter(other *Reg) bool {
	in := r.from
	return in != nil && in.Kind == Apply && in.Func.Op == "add" && in.Args[0] == other && in.Args[1].Is(1)
}

// A Kind says what an instruction does.
type Kind uint8

// The kinds. Counters, bounds, strides and scalar indices are all i64.
const (
	Apply      Kind = iota // Dst = Func(Args)
	Move                   // Dst = Args[0]
	Ramp                   // Dst = Args[0] + lane*Args[1]
	Load                   // Dst = the element At; 0 for an index outside its limit
	Store                  // the element At = Args[0], if Args[1] where there is one; in the order of the lanes
	LoadRows               // element j*Width + lane of Scratch = element j from the lane's At, for each j below Run
	StoreRows              // the other way
	Update                 // the element At = Chain(that element, Args[0]), in the order of the lanes; the index is wide
	Fold                   // Dst = the lanes of Args[0] combined, in the order that FoldLanes describes
	StartFold              // the Partials elements from At = the lanes of Args[0], combined as Partials describes
	FinishFold             // Dst = the Partials elements from At, combined likewise
	Scan                   // each lane of Args[0] in turn is combined into the scalar Args[1], and Dst gets what that then holds
	Fetch                  // a hint that the elements At will be needed soon; they may be outside the buffer
	Cut                    // the block shrinks to Args[0] lanes, if it has more
	Repeat                 // Body, for Dst from Args[0] up to Args[1], while the variable Args[2], if there is one, is true in any lane
	Blocks                 // Body, for each block of the lanes from Args[0] up to Args[1]; Dst is its first
	When                   // Body, which sets Dst, if the scalar Args[0] is true
	Unless                 // the same if it is false; it follows a When
)

// isPure reports whether an instruction does nothing but set Dst, lane by lane.
func (k Kind) isPure() bool { return k == Apply || k == Move || k == Ramp || k == Load }

// FoldLanes is the number of partial results in a Fold. Lane i goes to partial i % FoldLanes, and the upper half of the
// partials is combined into the lower half until one is left. Missing lanes count as the identity, but fewer than
// Partials are combined in order.
const FoldLanes = 16

// Partials is the number of results after the first halving. A StartFold of f32 stops there, and a FinishFold does the other
// halvings, with a whole fold in each of its lanes.
const Partials = FoldLanes / 2

// An Instr is an instruction. Where it is Wide, a scalar operand has the same value in every lane.
type Instr struct {
	Kind Kind
	Wide bool // it works on every lane of the block
	Dst  *Reg
	Args []*Reg

	Func    *elem.Function   // Apply; for the folds and Scan, the Monoid's operation
	Chain   []*elem.Function // Update: applied in turn; the one named Func takes Args[0] as well
	Monoid  op.Monoid        // the folds, Scan, Update
	Half    dtype.DType      // Fold of an extreme: if there is an Args[1], it holds the terms as 16-bit floats of this type
	Run     int              // Cut: if not 0, it cuts at the end of every run of so many lanes. See also LoadRows
	At      Address
	Scratch int // LoadRows, StoreRows: a buffer. Its elements have 4 bytes, and Run is at least 4
	Body    []*Instr
}

// An Address is element Index + lane*Stride of a buffer or, if Index is wide, element Index.
type Address struct {
	Buffer               int
	Index, Stride, Limit *Reg // Stride is nil for a wide Index. Limit may be nil
}

// Operands lists the registers that an instruction reads, apart from those of its Body.
func (in *Instr) Operands() []*Reg {
	all := append(slices.Clip(in.Args), in.At.Index, in.At.Stride, in.At.Limit)
	return slices.DeleteFunc(all, func(r *Reg) bool { return r == nil })
}

// Walk visits instructions in order, each before its Body.
func Walk(body []*Instr, visit func(*Instr)) {
	for _, in := range body {
		visit(in)
		Walk(in.Body, visit)
	}
}

// Size estimates the machine instructions in the code for one vector, apart from those of the Body.
func (in *Instr) Size() int {
	if in.Kind != Apply {
		return 1
	}
	return in.Func.Size * max(1, in.Func.Operand.Size()/4)
}

// Size adds up the sizes of some instructions and their bodies.
func Size(body []*Instr) (size int) {
	Walk(body, func(in *Instr) { size += in.Size() })
	return size
}
