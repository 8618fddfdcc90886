// Search serves the rows of a table that are most like a query, by cosine similarity. The table stays on the device,
// and every request calls the same function.
//
//	go run ./examples/search vectors.npy
//	curl localhost:8080/search -d '{"vector": [0.1, 0.7, 0.2], "count": 2}'
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"time"

	"github.com/tdsl/tdsl"
)

const source = `
fn unit(x) = x / maximum(norm(x, axis=-1, keepdims=true), 1e-30)

fn prepare(table) {
  assert(table.ndim == 2, "the table must be a matrix")
  return unit(f32(table))
}

fn search(table, vector, count) {
  scores, rows = topk(table @ unit(vector), count)
  return record(rows=rows, scores=scores)
}`

type query struct {
	Vector []float32 `json:"vector"`
	Count  int       `json:"count"`
}

type answer struct {
	Rows   []int     `json:"rows"`
	Scores []float32 `json:"scores"`
}

const maxCount, maxBody = 100, 1 << 20

type service struct {
	table  *tdsl.Tensor // its rows have length 1
	search *tdsl.Func
}

func main() {
	address := flag.String("listen", "localhost:8080", "the address to serve")
	if flag.Parse(); flag.NArg() != 1 {
		log.Fatal("usage: search [-listen ADDRESS] TABLE, a .npy or .csv file with a vector in each row")
	}
	engine, err := tdsl.Open(tdsl.Options{Warn: func(text string) { log.Print(text) }})
	if err != nil {
		log.Fatal(err)
	}
	s, err := newService(context.Background(), engine, flag.Arg(0))
	if err != nil {
		log.Fatal(err)
	}
	http.Handle("POST /search", s)
	log.Printf("serving %v from %s at %s", s.table, engine.Device(), *address)
	log.Fatal((&http.Server{Addr: *address, ReadTimeout: time.Minute}).ListenAndServe())
}

func newService(ctx context.Context, engine *tdsl.Engine, path string) (*service, error) {
	program, err := engine.Compile(ctx, tdsl.Script{Source: source})
	if err != nil {
		return nil, err
	}
	prepare, err := program.Func(ctx, "prepare")
	if err != nil {
		return nil, err
	}
	var raw *tdsl.Tensor
	if err := engine.Load(ctx, path).Scan(&raw); err != nil {
		return nil, err
	}
	defer raw.Free()
	s := &service{}
	if err := prepare.Call(ctx, raw).Scan(&s.table); err != nil {
		return nil, err
	}
	s.search, err = program.Func(ctx, "search")
	return s, err
}

func (s *service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	q, err := s.read(http.MaxBytesReader(w, r.Body, maxBody))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	var a answer
	if err := s.search.Call(r.Context(), s.table, q.Vector, q.Count).Scan(&a); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	if err := json.NewEncoder(w).Encode(a); err != nil {
		log.Print(err)
	}
}

func (s *service) read(body io.Reader) (query, error) {
	rows, width := s.table.Shape()[0], s.table.Shape()[1]
	q := query{Count: 10}
	switch err := json.NewDecoder(body).Decode(&q); {
	case err != nil:
		return q, err
	case len(q.Vector) != width:
		return q, fmt.Errorf("the vector must have %d numbers, not %d", width, len(q.Vector))
	case q.Count < 1 || q.Count > maxCount:
		return q, fmt.Errorf("the count must be from 1 to %d", maxCount)
	}
	q.Count = min(q.Count, rows)
	return q, nil
}
