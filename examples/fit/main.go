// Fit trains a small network from Go. The data and the weights stay on the device, and Go runs the loop over batches.
//
//	go run ./examples/fit [-save weights.safetensors]
package main

import (
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"log"
	"math"
	"math/rand/v2"

	"github.com/tdsl/tdsl"
)

//go:embed model.tdsl
var model string

// weights is the model's record(w1=…, b1=…, w2=…, b2=…).
type weights struct{ W1, B1, W2, B2 *tdsl.Tensor }

const samples, batch, epochs = 1024, 64, 100

func main() {
	path := flag.String("save", "", "write the weights to this .safetensors or .npz file")
	flag.Parse()
	if err := run(context.Background(), *path); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, path string) error {
	engine, err := tdsl.Open(tdsl.Options{})
	if err != nil {
		return err
	}
	defer engine.Close() // which frees every program and tensor
	program, err := engine.Compile(ctx, tdsl.Script{Name: "model.tdsl", Source: model})
	if err != nil {
		return err
	}
	x, y, err := measurements(engine)
	if err != nil {
		return err
	}
	p, err := train(ctx, program, x, y)
	if err != nil || path == "" {
		return err
	}
	return engine.Save(ctx, path, p)
}

// measurements makes up noisy samples of sin(a) × b.
func measurements(engine *tdsl.Engine) (x, y *tdsl.Tensor, err error) {
	random := rand.New(rand.NewPCG(1, 2))
	var features, targets []float32
	for range samples {
		a, b := 4*random.Float64()-2, 2*random.Float64()-1
		features = append(features, float32(a), float32(b))
		targets = append(targets, float32(math.Sin(a)*b+0.02*random.NormFloat64()))
	}
	x, err1 := tdsl.NewTensor(engine, features, samples, 2)
	y, err2 := tdsl.NewTensor(engine, targets)
	return x, y, errors.Join(err1, err2)
}

func train(ctx context.Context, program *tdsl.Program, x, y *tdsl.Tensor) (p weights, err error) {
	start, err1 := program.Func(ctx, "start")
	step, err2 := program.Func(ctx, "step")
	loss, err3 := program.Func(ctx, "loss")
	if err := errors.Join(err1, err2, err3); err != nil {
		return p, err
	}
	var velocity weights
	if err := start.Call(ctx, 2, 32).Scan(&p, &velocity); err != nil { // pointers get new tensors
		return p, err
	}
	for epoch := 1; epoch <= epochs; epoch++ {
		for first := 0; first < samples; first += batch {
			xs, err1 := x.Slice(first, first+batch)
			ys, err2 := y.Slice(first, first+batch)
			if err := errors.Join(err1, err2); err != nil {
				return p, err
			}
			if err := step.Call(ctx, p, velocity, xs, ys, 0.02).Scan(p, velocity); err != nil { // tensors are overwritten
				return p, err
			}
		}
		if epoch%20 == 0 {
			var squared float64
			if err := loss.Call(ctx, p, x, y).Scan(&squared); err != nil {
				return p, err
			}
			fmt.Printf("epoch %3d: error %.3f\n", epoch, math.Sqrt(squared))
		}
	}
	return p, nil
}
