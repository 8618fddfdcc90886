package main

import (
	"context"
	"os"
	"os/signal"
	"time"
)

// patience is how long an interrupted command has to stop by itself, saying where it was and removing half-saved files.
const patience = time.Second

// untilInterrupt gives a context that ends at Ctrl-C. If the command does not then return, the process exits.
func untilInterrupt() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt)
	go func() {
		<-signals
		cancel()
		select {
		case <-signals:
		case <-time.After(patience):
		}
		os.Exit(report(ctx.Err()))
	}()
	return ctx
}
