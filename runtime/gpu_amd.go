package runtime

import (
	"errors"
	"fmt"

	"github.com/tdsl/tdsl/internal/sizes"
	"github.com/tdsl/tdsl/internal/target"
	"github.com/tdsl/tdsl/jit"
	"github.com/tdsl/tdsl/jit/cache"
	"github.com/tdsl/tdsl/jit/cudac"
	"github.com/tdsl/tdsl/runtime/cuda"
)

var amd = vendor{
	name: "hip", load: cuda.LoadHIP, dialect: cudac.HIP, preload: func(*cuda.Driver) {}, equip: (*gpu).equipAMD,
	driverAdvice: "install ROCm 6.3 or later, or use `conda install -c conda-forge hip-runtime-amd`, or set TDSL_HIP to the path of libamdhip64",
	gpuAdvice:    "see what rocminfo lists, check HIP_VISIBLE_DEVICES, and that this user may open /dev/kfd",
	busyAdvice:   "amd-smi shows which processes use it",
}

func (g *gpu) equipAMD() (err error) {
	if g.target, err = target.HIP(g.device.Chip, g.device.Multiprocessors); err != nil {
		return fmt.Errorf("%s: %w", g.device.Name, err)
	}
	g.toolkit.libraries = libraries{unbound[cuda.BLASLibrary], unbound[cuda.FFTLibrary], unbound[cuda.SolverLibrary], g.driver.FindRCCL}
	c, err := jit.NewHIP(g.driver.HIPRTC(), g.device.Chip, cache.Open())
	if err == nil {
		g.compiler = c
	}
	return err
}

func unbound[T any]() (*T, error) {
	return nil, errors.New("tdsl uses none of AMD's mathematical libraries")
}

// diagnoseAMD says nothing on a machine that has no HIP.
func diagnoseAMD() []Finding {
	driver, err := cuda.LoadHIP()
	if errors.Is(err, cuda.ErrNoHIP) {
		return nil
	} else if err != nil {
		return []Finding{{Name: "HIP", Detail: err.Error(), Advice: amd.driverAdvice}}
	}
	findings := []Finding{{Name: "HIP", Found: true, Detail: fmt.Sprintf("%v at %s", driver.Version, driver.Path)}}
	count, err := driver.Count()
	if err != nil {
		return append(findings, Finding{Name: "AMD GPU", Detail: err.Error(), Advice: amd.gpuAdvice})
	}
	for ordinal := range count {
		g, err := openGPU(&amd, ordinal, Options{})
		if err != nil {
			findings = append(findings, Finding{Name: "AMD GPU", Detail: fmt.Sprintf("hip:%d: %v", ordinal, err)})
			continue
		}
		d := g.device
		detail := fmt.Sprintf("%s is %s, %s, %d compute units, %s", g.name, d.Name, d.Chip, d.Multiprocessors, sizes.Bytes(d.Memory))
		findings = append(findings, Finding{Name: "AMD GPU", Found: true, Detail: detail})
		g.close()
	}
	library, err := driver.FindRCCL()
	if err != nil {
		return append(findings, Finding{Name: "RCCL", Detail: err.Error() + "; only jobs on several GPUs use it"})
	}
	return append(findings, Finding{Name: "RCCL", Found: true, Detail: library.Version + " at " + library.Path})
}
