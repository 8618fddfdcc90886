package lang

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strconv"

	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/files"
	"github.com/tdsl/tdsl/internal/graph"
	"github.com/tdsl/tdsl/lang/syntax"
)

func init() {
	register("Files and arguments", []Builtin{
		{`load(path, dtype=none, columns=none, separator="", decimal="")`, "The array in a .npy, .csv or .tsv file, or the record in a .npz or .safetensors file. " +
			"A .gz ending is unpacked. A table is a matrix of the default float: columns= picks from it by name or position, and a single column gives a vector. " +
			"separator= and decimal= settle a table that is ambiguous.", load},
		{"save(path, value)", "Writes an array to a .npy, .csv or .tsv file, or a record to a .npz or .safetensors file, with dotted keys for what is nested. " +
			"It keeps every bit, and replaces the file atomically.", save},
		{"import(path)", "A record of the top-level names of another source file, which runs once. The path is relative to the importing file.", importFile},
		{"arg(name, default)", "The value of name=value on the command line, typed like the default, or else the default.", arg},
	})
}

// fileSystem gives the files that the program may reach.
func (c *Call) fileSystem() fs.FS {
	if c.s.effect(); c.s.options.Files == nil {
		c.Check(fmt.Errorf("%s: this program has no access to files: %w", c.builtin.name(), fs.ErrPermission))
	}
	return c.s.options.Files
}

func load(c *Call) Value {
	fsys, path := c.fileSystem(), c.Text("path")
	kind, err := files.KindOf(path)
	c.Check(err)
	options := files.Options{DType: c.DType("dtype", c.Ops.Float), Separator: c.Text("separator"), Decimal: c.Text("decimal")}
	if c.Has("columns") {
		options.Columns, options.Vector = columns(c)
	}
	if kind != files.Table && (c.Has("columns") || options.Separator+options.Decimal != "") {
		c.Failf("%s is not a table, so it takes no columns=, separator= or decimal=", path)
	}
	arrays := map[string]Value{}
	c.Check(files.Load(c.s.ctx, fsys, path, options, func(in files.Incoming) error {
		n, err := c.s.receive(in)
		if err == nil {
			arrays[in.Name] = c.Ops.Cast(n, c.DType("dtype", n.DType))
		}
		return err
	}))
	if kind == files.Record {
		return NewRecord(arrays)
	}
	return arrays[""]
}

func (s *Session) receive(in files.Incoming) (n *graph.Node, err error) {
	if in.Bytes() == 0 {
		n = s.ops.Fill(in.DType, in.Shape, 0)
	} else {
		buffer, err := s.backend.Upload(in.Bytes(), in.Data)
		if err != nil {
			return nil, err
		}
		n = s.input(in.DType, in.Shape, buffer)
	}
	if in.Transposed {
		n = s.ops.Reversed(n)
	}
	return n, nil
}

func columns(c *Call) (picked []files.Column, single bool) {
	items, several := c.s.nested(c.raw("columns"))
	if n, ok := c.raw("columns").(*graph.Node); ok && n.Rank() == 1 {
		items = tupleOf(c.Ints("columns"))
	} else if single = !several; single {
		items = []Value{c.raw("columns")}
	}
	if len(items) == 0 {
		c.Failf("columns is empty")
	}
	return each(items, func(v Value) files.Column {
		if name, ok := v.(string); ok {
			return files.Column{Name: name}
		}
		return files.Column{Position: c.s.integer(v, "load: a column that is not a name")}
	}), single
}

func save(c *Call) Value {
	fsys, path, value := c.fileSystem(), c.Text("path"), c.Value("value")
	kind, err := files.KindOf(path)
	c.Check(err)
	switch isRecord := is[*Record](value); {
	case kind == files.Record && !isRecord:
		c.Failf("%s holds a record, not %s: write record(x=...), or save to a .npy file", path, kindOf(value))
	case kind != files.Record && isRecord:
		c.Failf("%s holds one array, not a record: save to a .npz or .safetensors file", path)
	case !isRecord:
		value = c.Operand("value")
	}
	var arrays Tuple
	var outgoing []files.Outgoing
	pairLeaves(value, value, nil, func(leaf, _ Value, at treePath) {
		if !isOperand(leaf) {
			c.Failf("%sonly arrays and numbers can be saved, not %s", at.prefix(), kindOf(leaf))
		}
		n := c.s.exact(leaf)
		arrays, outgoing = append(arrays, n), append(outgoing, files.Outgoing{
			Header: files.Header{Name: at.String(), DType: n.DType, Shape: n.Shape},
			Write:  func(w io.Writer) error { return c.s.download(n, w) },
		})
	})
	c.s.settle(arraysIn(c.s.hold(arrays)))
	c.Check(files.Save(c.s.ctx, fsys, path, outgoing))
	return nil
}

func importFile(c *Call) Value {
	s, fsys, path := c.s, c.fileSystem(), c.Text("path")
	if !filepath.IsAbs(path) && s.at != nil {
		path = filepath.Join(filepath.Dir(s.at.File.Name), path)
	}
	path = filepath.ToSlash(filepath.Clean(path))
	m := s.imports[path]
	if m == nil || !m.loaded {
		for _, f := range s.frames {
			if f.module == m && f.function == nil {
				c.Failf("%s imports itself, directly or through other files", path)
			}
		}
		program := parse(path, readSource(fsys, path), syntax.Script)
		m = newModule()
		s.imports[path] = m
		s.runProgram(program, m, "import")
		m.loaded = true
	}
	return NewRecord(m.globals)
}

func readSource(fsys fs.FS, path string) string {
	file, err := fsys.Open(path)
	check(err)
	text, err := io.ReadAll(io.LimitReader(file, syntax.MaxSource+1))
	check(errors.Join(err, file.Close()))
	return string(text)
}

func arg(c *Call) Value {
	name, fallback := c.Text("name"), c.Value("default")
	text, given := c.s.options.Args[name]
	if c.s.argsRead[name] = true; !given {
		return fallback
	}
	v := typedLike(fallback, text)
	if v == nil {
		c.Failf("%s=%s must be typed like its default, %s", name, text, kindOf(fallback))
	}
	return v
}

// typedLike reads text as a value of the same type as another, or gives nil. 1e6 serves as an integer.
func typedLike(model Value, text string) Value {
	number, err := syntax.ParseNumber(text)
	truth, notBool := strconv.ParseBool(text)
	switch f, _ := number.(float64); {
	case is[string](model) || isNone(model) && err != nil:
		return text
	case is[bool](model) && notBool == nil:
		return truth
	case is[dtype.DType](model) && is[dtype.DType](library[text]):
		return library[text]
	case err != nil:
	case isNone(model):
		return number
	case is[float64](model) || is[int64](model) && f == float64(int64(f)):
		return converted(number, kindOfNumber(model))
	}
	return nil
}
