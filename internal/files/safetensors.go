package files

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tdsl/tdsl/internal/array"
)

// A .safetensors file is the length of a header in 8 bytes, the header as a JSON object, and the tensors' elements.
const (
	metadataKey          = "__metadata__"
	maxSafetensorsHeader = 100_000_000 // the format's own limit
)

// A tensor is one entry of the header.
type tensor struct {
	DType   string      `json:"dtype"`
	Shape   array.Shape `json:"shape"`
	Offsets []int64     `json:"data_offsets"` // start and end, counted from the end of the header

	name    string
	element element
}

func readSafetensors(src *source, _ Options, receive func(Incoming) error) error {
	r, err := src.open()
	if err != nil {
		return err
	}
	header, err := readSafetensorsHeader(src, r)
	if err != nil {
		return err
	}
	tensors, err := parseTensors(header)
	if err != nil {
		return err
	}
	end, err := orderTensors(tensors)
	if err != nil {
		return err
	}
	if err := src.holds(8 + int64(len(header)) + end); err != nil {
		return err
	}
	for _, t := range tensors {
		in := Incoming{Header: Header{t.name, t.element.dtype, t.Shape}, Data: t.element.decode(r, t.Shape.Size(), false)}
		if err := deliver(receive, in); err != nil {
			return inArray(t.name, err)
		}
	}
	return finish(r)
}

func readSafetensorsHeader(src *source, r io.Reader) ([]byte, error) {
	var start [8]byte
	if _, err := io.ReadFull(r, start[:]); err != nil {
		return nil, err
	}
	length := binary.LittleEndian.Uint64(start[:])
	if length > maxSafetensorsHeader {
		return nil, fmt.Errorf("%w (its header would be %d bytes long)", wrongFormat(".safetensors", start[:]), length)
	}
	if err := src.holds(8 + int64(length)); err != nil {
		return nil, err
	}
	header := make([]byte, length)
	_, err := io.ReadFull(r, header)
	return header, err
}

// parseTensors reads the header an entry at a time, since a map would hide a repeated name.
func parseTensors(header []byte) ([]tensor, error) {
	decoder := json.NewDecoder(bytes.NewReader(header))
	if first, _ := decoder.Token(); first != json.Delim('{') || !json.Valid(header) {
		return nil, errors.New("the header is damaged: it is not a JSON object")
	}
	var tensors []tensor
	taken := names{}
	for decoder.More() {
		key, _ := decoder.Token() // valid JSON has a string here
		t := tensor{name: key.(string)}
		err := decoder.Decode(&t)
		if t.name == metadataKey {
			continue
		}
		if err != nil || t.Shape == nil || len(t.Offsets) != 2 {
			return nil, inArray(t.name, errors.New("the header is damaged: it needs a dtype, a shape and two data_offsets"))
		}
		if err := cmp.Or(taken.add(t.name), inArray(t.name, t.check())); err != nil {
			return nil, err
		}
		tensors = append(tensors, t)
	}
	return tensors, nil
}

func (t *tensor) check() error {
	var known bool
	if t.element, known = findElement(func(e element) bool { return e.safetensors == t.DType }); !known {
		if strings.HasPrefix(t.DType, "C") {
			return errComplex
		}
		return fmt.Errorf("the dtype %.40q is unknown", t.DType)
	}
	if err := checkShape(t.Shape); err != nil {
		return err
	}
	start, end := t.Offsets[0], t.Offsets[1]
	if need := int64(t.Shape.Size() * t.element.size); start < 0 || end < start || end > 8*array.MaxSize || end-start != need {
		return fmt.Errorf("the header is damaged: %s of shape %v takes %d bytes, but its offsets are %d and %d", t.DType, t.Shape, need, start, end)
	}
	return nil
}

// orderTensors sorts tensors as the file holds them, and gives the end of the last. The format allows no gap or overlap.
func orderTensors(tensors []tensor) (end int64, err error) {
	slices.SortStableFunc(tensors, func(a, b tensor) int { return slices.Compare(a.Offsets, b.Offsets) })
	for _, t := range tensors {
		if t.Offsets[0] != end && t.Shape.Size() > 0 {
			return 0, inArray(t.name, fmt.Errorf("the header is damaged: the data starts at byte %d, but what precedes it ends at %d", t.Offsets[0], end))
		}
		end += t.Offsets[1] - t.Offsets[0]
	}
	return end, nil
}

func writeSafetensors(w io.Writer, arrays []Outgoing) error {
	// With the widest elements first every tensor is aligned, for readers that map the file.
	arrays = slices.Clone(arrays)
	slices.SortStableFunc(arrays, func(a, b Outgoing) int { return b.DType.Size() - a.DType.Size() })
	entries := map[string]tensor{}
	var offset int64
	for _, a := range arrays {
		if a.Name == metadataKey {
			return fmt.Errorf("the format reserves the name %s", metadataKey)
		}
		end := offset + int64(a.Bytes())
		entries[a.Name] = tensor{DType: elementOf(a.DType).safetensors, Shape: append(array.Shape{}, a.Shape...), Offsets: []int64{offset, end}}
		offset = end
	}
	header, err := json.Marshal(entries)
	if err != nil {
		return err
	}
	header = append(header, padding(len(header), 8)...)
	if _, err := w.Write(append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...)); err != nil {
		return err
	}
	for _, a := range arrays {
		if err := a.Write(w); err != nil {
			return err
		}
	}
	return nil
}
