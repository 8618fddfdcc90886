package fourier

// Lines are some lines of an array. Element k of line i is Data[i*Apart+k*Step].
type Lines[C complex64 | complex128] struct {
	Data          []C
	Count, Length int
	Apart, Step   int
}

// Load copies the lines to the first places of some interleaved ones: element k of line i goes to tile[k*width+i].
func (l Lines[C]) Load(tile []complex128, width int) {
	l = l.inTile(width)
	for i := l.loadPairs(tile, width); i < l.Count; i++ {
		for k := range l.Length {
			tile[k*width+i] = complex128(l.Data[i*l.Apart+k*l.Step])
		}
	}
}

// Store undoes Load.
func (l Lines[C]) Store(tile []complex128, width int) {
	l = l.inTile(width)
	for i := l.storePairs(tile, width); i < l.Count; i++ {
		for k := range l.Length {
			l.Data[i*l.Apart+k*l.Step] = C(tile[k*width+i])
		}
	}
}

// inTile takes a line that is alone in its tile as many lines of one element, which lie there alike and can move in pairs.
func (l Lines[C]) inTile(width int) Lines[C] {
	if width > 1 {
		return l
	}
	return Lines[C]{Data: l.Data, Count: l.Length, Length: 1, Apart: l.Step}
}
