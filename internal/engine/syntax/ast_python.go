package syntax

import "github.com/kedid/kedid/internal/engine/diag"

// A Form says how a piece of Python is run.
type Form int

const (
	// Expression is inline Python that gives a value.
	Expression Form = iota
	// Statement is inline Python alone on its line.
	Statement
	// Fence is a block, which gives what it returns.
	Fence
	// Prelude is the fence that opens a file.
	Prelude
)

// Python is a fragment of embedded Python. Its Pos is that of the first character of Code.
type Python struct {
	diag.Pos
	Form Form
	Code string
	// Simple is Code parsed, if it is within the subset that needs no Python; otherwise nil.
	Simple Simple
}

// Simple is an expression that Go evaluates by itself:
// *Ident, *Constant, *Attribute, *Index, *List or *Dict.
type Simple interface {
	Node
	simple()
}

type (
	// Constant is a literal. Value is nil, a bool, a *big.Int, a float64 or a string.
	Constant struct {
		diag.Pos
		Value any
	}

	// Attribute is `of.name`.
	Attribute struct {
		diag.Pos
		Of   Simple
		Name string
	}

	// Index is `of[key]`.
	Index struct {
		diag.Pos
		Of  Simple
		Key *Constant
	}

	// List is `[items]`.
	List struct {
		diag.Pos
		Items []Simple
	}

	// Dict is `{key: value}`, with one of Values for each of Keys.
	Dict struct {
		diag.Pos
		Keys, Values []Simple
	}
)

func (*Ident) simple()     {}
func (*Constant) simple()  {}
func (*Attribute) simple() {}
func (*Index) simple()     {}
func (*List) simple()      {}
func (*Dict) simple()      {}
