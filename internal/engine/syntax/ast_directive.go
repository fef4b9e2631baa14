package syntax

import "github.com/kedid/kedid/internal/engine/diag"

type (
	// Directive is any directive that sets a value or a block of keys, such as `> model: x`,
	// `> settings:` or `> workflow:`. The parser has checked Name and the keys.
	Directive struct {
		diag.Pos
		Name    string
		Value   *Setting // the value on the directive's own line or the list under it, or nil
		Entries []*Entry // the `key: value` lines or nested `> key: value` directives of its body
	}

	// Instructions is `> instructions:`, with its lines joined by newlines.
	Instructions struct {
		diag.Pos
		Text *Text
	}

	// Use is `> use:` in either form.
	Use struct {
		diag.Pos
		Names []Ident
	}

	// Profile is `> profile: name:`. Its Body holds directives, and *If around them.
	Profile struct {
		diag.Pos
		Name Ident
		Doc  string
		Body []Stmt
	}

	// Capability is `> capability: name:`, with a Body like a Profile's.
	Capability Profile

	// Output is `> output: type`.
	Output struct {
		diag.Pos
		Type Type
	}

	// Task is `> task [binder]: child:`.
	Task struct {
		diag.Pos
		Binder, Child Ident
		Text          *Text
	}

	// Await is `> await [binder]: task`. In a TaskGroup it may be followed by `> process:`.
	Await struct {
		diag.Pos
		Binder  *Ident // or nil
		Task    Ident
		Process []Stmt
	}

	// TaskGroup is `> task_group:`.
	TaskGroup struct {
		diag.Pos
		Arms []*Await
	}

	// Send is `> send: task:` or `> interrupt: task:`.
	Send struct {
		diag.Pos
		Interrupt bool
		Binder    *Ident // or nil
		Task      Ident
		Text      *Text
	}

	// Optimize is `> optimize: label:` or `> evolve: label:`. Its Body runs in the enclosing scope.
	Optimize struct {
		diag.Pos
		Label Ident
		Body  []Stmt
	}

	// Auto is `> auto:`, a procedure body that a model is to write.
	Auto struct{ diag.Pos }

	// Test is `@test: name:`.
	Test struct {
		diag.Pos
		Name  Ident
		Cases []*Case
	}

	// Eval is `@eval: name:`.
	Eval struct {
		diag.Pos
		Name  Ident
		Parts []*EvalPart
	}
)

// An Entry is one key of a directive's body.
type Entry struct {
	Key   Ident
	Value *Setting
}

// Position returns the place of the key.
func (e *Entry) Position() diag.Pos { return e.Key.Pos }

// A Setting is a directive's value. Exactly one of its fields is set.
type Setting struct {
	diag.Pos
	Plain  string
	Python *Python
	// Items is an indented list, as under `retry_on:` or `> requires:`.
	Items []*Setting
}

// A Case is `> case: name:` in a Test.
type Case struct {
	Ident
	Code *Python
}

// An EvalPart is `> data:`, `> test_data:` or `> metric:` in an Eval.
type EvalPart struct {
	Ident
	Kind    string
	Dataset *Ident // or nil
	Value   Expr
}

func (*Directive) stmt()    {}
func (*Instructions) stmt() {}
func (*Use) stmt()          {}
func (*Profile) stmt()      {}
func (*Capability) stmt()   {}
func (*Output) stmt()       {}
func (*Task) stmt()         {}
func (*Await) stmt()        {}
func (*TaskGroup) stmt()    {}
func (*Send) stmt()         {}
func (*Optimize) stmt()     {}
func (*Auto) stmt()         {}
func (*Test) stmt()         {}
func (*Eval) stmt()         {}
