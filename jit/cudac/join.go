package cudac

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// Join makes one translation unit of the sources of kernels with different names. A guard around each helper lets the
// compiler skip all but its first copy. Each source's part starts with "#line 1" and would compile alone, which is how
// the emulator takes a unit apart.
func Join(sources ...string) string {
	var unit strings.Builder
	for _, source := range sources {
		unit.WriteString("#line 1\n")
		kernel := strings.Index(source, entryPrefix)
		for helper := range strings.SplitSeq(source[:kernel], "\n\n") {
			if helper != "" {
				fmt.Fprintf(&unit, "#ifndef HAS_%.8x\n#define HAS_%.8[1]x\n%s\n#endif\n", sha256.Sum256([]byte(helper)), helper)
			}
		}
		unit.WriteString(source[kernel:])
	}
	return unit.String()
}
