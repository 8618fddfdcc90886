package tdsl

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/tdsl/tdsl/internal/array"
	"github.com/tdsl/tdsl/internal/dtype"
)

// A DType is the type of an array's elements, spelled as in the language.
type DType string

// The dtypes.
const (
	Bool DType = "bool"
	U8   DType = "u8"
	I32  DType = "i32"
	I64  DType = "i64"
	F16  DType = "f16"
	BF16 DType = "bf16"
	F32  DType = "f32"
	F64  DType = "f64"
)

func (d DType) internal() (dtype.DType, error) {
	if i := slices.IndexFunc(dtype.All, func(known dtype.DType) bool { return known.String() == string(d) }); i >= 0 {
		return dtype.All[i], nil
	}
	return 0, fmt.Errorf("%q is not a dtype: the dtypes are %v", string(d), dtype.All)
}

// Float16 holds the bits of an f16. To compute with one in Go, scan it into a float32.
type Float16 uint16

// BFloat16 holds the bits of a bf16.
type BFloat16 uint16

// An Element is a Go type whose values lie in memory as those of a dtype do. An int is an i64.
type Element interface {
	~bool | ~uint8 | ~int32 | ~int64 | ~int | Float16 | BFloat16 | ~float32 | ~float64
}

// elements gives the dtype for each kind of Go number. The integers that the language lacks widen, as they do in files.
var elements = map[reflect.Kind]dtype.DType{
	reflect.Bool: dtype.Bool, reflect.Float32: dtype.F32, reflect.Float64: dtype.F64,
	reflect.Int8: dtype.I32, reflect.Int16: dtype.I32, reflect.Int32: dtype.I32, reflect.Int64: dtype.I64, reflect.Int: dtype.I64,
	reflect.Uint8: dtype.U8, reflect.Uint16: dtype.I32, reflect.Uint32: dtype.I64, reflect.Uint64: dtype.I64, reflect.Uint: dtype.I64,
}

// elementOf gives the dtype that holds the values of a Go type, if that is a number.
func elementOf(t reflect.Type) (d dtype.DType, ok bool) {
	switch t {
	case reflect.TypeFor[Float16]():
		return dtype.F16, true
	case reflect.TypeFor[BFloat16]():
		return dtype.BF16, true
	}
	d, ok = elements[t.Kind()]
	return d, ok
}

// liesAs reports whether the values of a Go type have the very bits of a dtype's.
func liesAs(t reflect.Type, d dtype.DType) bool {
	own, ok := elementOf(t)
	return ok && own == d && int(t.Size()) == d.Size() && t.Kind() != reflect.Uint64 && t.Kind() != reflect.Uint
}

// bitsOf reads a Go number, whose dtype is d.
func bitsOf(v reflect.Value, d dtype.DType) (dtype.Bits, error) {
	switch {
	case d == dtype.Bool:
		return dtype.FromBool(v.Bool()), nil
	case v.CanFloat():
		return d.FromFloat(v.Float()), nil
	case v.CanInt():
		return d.FromInt(v.Int()), nil
	case int64(v.Uint()) < 0:
		return 0, fmt.Errorf("%d does not fit in i64", v.Uint())
	}
	return dtype.Bits(v.Uint()), nil
}

// converts reports whether elements of one dtype may be given to Go as another: a float is never truncated, and a
// number never becomes a bool.
func converts(from, to dtype.DType) bool {
	return to.IsFloat() || from == dtype.Bool || to.IsInt() && from.IsInt()
}

// setBits assigns an element of type from to a Go number whose dtype is to. An integer must fit.
func setBits(v reflect.Value, to, from dtype.DType, b dtype.Bits) error {
	switch {
	case to == dtype.Bool:
		v.SetBool(b != 0)
	case to.IsHalf():
		v.SetUint(uint64(to.Convert(from, b)))
	case to.IsFloat():
		v.SetFloat(to.Float(to.Convert(from, b)))
	case v.CanInt() && !v.OverflowInt(from.Int(b)):
		v.SetInt(from.Int(b))
	case v.CanUint() && from.Int(b) >= 0 && !v.OverflowUint(uint64(from.Int(b))):
		v.SetUint(uint64(from.Int(b)))
	default:
		return fmt.Errorf("%d does not fit in %v", from.Int(b), v.Type())
	}
	return nil
}

func isSequence(t reflect.Type) bool { return t.Kind() == reflect.Slice || t.Kind() == reflect.Array }

// arrayOf gives the dtype and rank of a Go type that is a number, or sequences of numbers nested to any depth.
func arrayOf(t reflect.Type) (d dtype.DType, rank int, ok bool) {
	for ; isSequence(t) && rank < array.MaxRank; t = t.Elem() {
		rank++
	}
	d, ok = elementOf(t)
	return d, rank, ok
}

// bytesOf gives the memory of a slice of numbers. Every supported platform is little-endian, as arrays are.
func bytesOf(slice reflect.Value) []byte {
	return unsafe.Slice((*byte)(slice.UnsafePointer()), slice.Len()*int(slice.Type().Elem().Size()))
}

// A field is a field of a Go struct, as a record sees it.
type field struct {
	name  string
	index int
}

var fieldsByType sync.Map // of []field

// fieldsOf lists the fields of a struct that a record has.
func fieldsOf(t reflect.Type) ([]field, error) {
	if known, ok := fieldsByType.Load(t); ok {
		return known.([]field), nil
	}
	var fields []field
	hidden := false
	for i := range t.NumField() {
		f := t.Field(i)
		name := f.Tag.Get("tdsl")
		if name == "" {
			name = strings.ToLower(f.Name)
		}
		switch {
		case !f.IsExported():
			hidden = true
		case slices.ContainsFunc(fields, func(other field) bool { return other.name == name }):
			return nil, fmt.Errorf("%v has two fields named %s", t, name)
		case name != "-":
			fields = append(fields, field{name, i})
		}
	}
	if hidden && len(fields) == 0 {
		return nil, fmt.Errorf("%v has no exported fields", t)
	}
	fieldsByType.Store(t, fields)
	return fields, nil
}
