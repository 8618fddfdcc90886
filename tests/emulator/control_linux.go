package emulator

import (
	"sync"

	"github.com/ebitengine/purego"
)

var controls = sync.OnceValue(func() (c controlFunctions) {
	name := "libcuda.so.1"
	if (Config{}).chip() != "" {
		name = hipRuntime
	}
	library, err := purego.Dlopen(name, purego.RTLD_NOW)
	if err != nil {
		panic("this process does not run under the CUDA emulator: " + err.Error())
	}
	purego.RegisterLibFunc(&c.fail, library, "emulator_fail")
	purego.RegisterLibFunc(&c.calls, library, "emulator_calls")
	purego.RegisterLibFunc(&c.live, library, "emulator_live")
	purego.RegisterLibFunc(&c.mistakes, library, "emulator_mistakes")
	purego.RegisterLibFunc(&c.holdOptimiser, library, "emulator_hold_optimiser")
	return c
})
