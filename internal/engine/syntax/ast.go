// Package syntax parses Kedi source into a tree. It reports every mistake that one file shows by
// its form alone; those that take names and types to see are package check's.
package syntax

import "github.com/kedid/kedid/internal/engine/diag"

// A Node is any part of the tree. Trees are never changed once parsed, so runs share them.
type Node interface{ Position() diag.Pos }

// A File is one parsed source file.
type File struct {
	Path string
	// Lines is the source without its BOM and line endings, for excerpts.
	Lines   []string
	Prelude *Python
	Body    []Stmt
}

// An Ident is a name where it is written.
type Ident struct {
	diag.Pos
	Name string
}

// A Field is a procedure's parameter or a record's field. Type and Default may be nil.
type Field struct {
	Ident
	Type    Type
	Default *Python
}

// A Stmt is a statement or a directive.
type Stmt interface {
	Node
	stmt()
}

type (
	// Procedure is `@name(params) -> returns:`.
	Procedure struct {
		diag.Pos
		Name    Ident
		Params  []*Field
		Returns Type // or nil
		Doc     string
		Tool    *Directive // the `> tool:` block, which is not in Body; or nil
		Body    []Stmt
	}

	// Record is `~Name(fields)`.
	Record struct {
		diag.Pos
		Name   Ident
		Fields []*Field
	}

	// Template is `>> text`, with its rows joined by newlines.
	Template struct {
		diag.Pos
		Text *Text
	}

	// Invoke is `[target] << text`.
	Invoke struct {
		diag.Pos
		Target *Target
		Text   *Text
	}

	// Declare is `[target] = value`.
	Declare struct {
		diag.Pos
		Target *Target
		Value  Expr
	}

	// Update is `[name] := value`.
	Update struct {
		diag.Pos
		Name  Ident
		Value Expr
	}

	// Return is `= value`.
	Return struct {
		diag.Pos
		Value Expr
	}

	// Exec is Python that stands alone and runs for its effects.
	Exec struct {
		diag.Pos
		Code *Python
	}

	// If is `> if:` and its `> else:`. A Cond that is *Text is a claim.
	If struct {
		diag.Pos
		Cond       Expr
		Then, Else []Stmt
	}

	// While is `> loop: cond`. A Cond that is *Text is a claim.
	While struct {
		diag.Pos
		Cond Expr
		Body []Stmt
	}

	// For is `> loop [binder]: items:` and its `> map:`.
	For struct {
		diag.Pos
		Binder    Ident
		Items     *Python
		Body, Map []Stmt
	}

	// Show is `> show: value`.
	Show struct {
		diag.Pos
		Value Expr
	}

	// Import is `> import: a/b`. Without Names it takes all that the module exports.
	Import struct {
		diag.Pos
		Path  string
		Names []Ident
	}

	// Export is `> export:`. All is set by `*`.
	Export struct {
		diag.Pos
		All   bool
		Names []Ident
	}

	// Bad stands for a statement that did not parse. It may have been meant to bind any of Names.
	Bad struct {
		diag.Pos
		Names []string
	}
)

// An Expr gives a value: it is *Python, whose value is native, or *Text, which renders to a string.
type Expr interface {
	Node
	expr()
}

// Text is a run of segments, trimmed and with its lines joined.
type Text struct {
	diag.Pos
	Segments []Segment
}

// A Segment is *Chars, *Insert, *Reference or, as a capture, *Target.
type Segment interface {
	Node
	segment()
}

type (
	// Chars is literal text.
	Chars struct {
		diag.Pos
		// Value has every escape resolved.
		Value string
		// Marked is Value with square brackets still escaped, for prompts in which they mark blanks.
		Marked string
	}

	// Insert is `<name>`, `<f(args)>`, or Python in a text with or without angle brackets.
	Insert struct {
		diag.Pos
		Operand Operand
	}

	// Reference is `<<name>>` or `<<f(args)>>`.
	Reference struct {
		diag.Pos
		Operand Operand
	}

	// Target is `[name]` or `[name: type]`.
	Target struct {
		Ident
		Type Type // or nil
	}
)

// An Operand is *Ident, *Call or *Python.
type Operand interface {
	Node
	operand()
}

// Call is `f(args)` inside angle brackets.
type Call struct {
	diag.Pos
	Func Ident
	Args []Expr
}

// A Type is an annotation: *Named, *Union or *Python; as an argument of a Named, also *Constant.
type Type interface {
	Node
	annotation()
}

type (
	// Named is `name` or `name[args]`.
	Named struct {
		Ident
		Args []Type
	}

	// Union is `a | b`.
	Union struct {
		diag.Pos
		Members []Type
	}
)

func (*Procedure) stmt() {}
func (*Record) stmt()    {}
func (*Template) stmt()  {}
func (*Invoke) stmt()    {}
func (*Declare) stmt()   {}
func (*Update) stmt()    {}
func (*Return) stmt()    {}
func (*Exec) stmt()      {}
func (*If) stmt()        {}
func (*While) stmt()     {}
func (*For) stmt()       {}
func (*Show) stmt()      {}
func (*Import) stmt()    {}
func (*Export) stmt()    {}
func (*Bad) stmt()       {}

func (*Python) expr() {}
func (*Text) expr()   {}

func (*Chars) segment()     {}
func (*Insert) segment()    {}
func (*Reference) segment() {}
func (*Target) segment()    {}

func (*Ident) operand()  {}
func (*Call) operand()   {}
func (*Python) operand() {}

func (*Named) annotation()    {}
func (*Union) annotation()    {}
func (*Python) annotation()   {}
func (*Constant) annotation() {}
