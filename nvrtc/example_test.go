package nvrtc_test

import (
	"fmt"
	"log"

	"github.com/tdsl/tdsl/nvrtc"
)

func Example() {
	const arch = 90 // an H100
	compiler, err := nvrtc.Find(nvrtc.Version{Major: 12, Minor: 4}, arch)
	if err != nil {
		log.Fatal(err)
	}
	cubin, err := compiler.Compile(`extern "C" __global__ void twice(float* x) { x[threadIdx.x] *= 2; }`, arch, "--fmad=false")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("NVRTC %v made %d bytes\n", compiler.Version(), len(cubin))
}
