package syntax

// Imports returns the imports of f, in order.
func Imports(f *File) []*Import {
	var imports []*Import
	for _, s := range f.Body {
		if s, ok := s.(*Import); ok {
			imports = append(imports, s)
		}
	}
	return imports
}

// Walk walks the prelude of f and then its statements.
func (f *File) Walk(visit func(Node) bool) {
	walkOptional(f.Prelude, visit)
	walkEach(f.Body, visit)
}

// Walk calls visit on n and, if that returns true, walks the parts of n in source order.
// The only *Ident nodes visited are those that a text or a Simple reads.
func Walk(n Node, visit func(Node) bool) {
	if n == nil || !visit(n) {
		return
	}
	switch n := n.(type) {
	case *Procedure:
		walkEach(n.Params, visit)
		Walk(n.Returns, visit)
		walkOptional(n.Tool, visit)
		walkEach(n.Body, visit)
	case *Record:
		walkEach(n.Fields, visit)
	case *Field:
		Walk(n.Type, visit)
		walkOptional(n.Default, visit)
	case *Template:
		Walk(n.Text, visit)
	case *Invoke:
		Walk(n.Target, visit)
		Walk(n.Text, visit)
	case *Declare:
		Walk(n.Target, visit)
		Walk(n.Value, visit)
	case *Update:
		Walk(n.Value, visit)
	case *Return:
		Walk(n.Value, visit)
	case *Exec:
		Walk(n.Code, visit)
	case *If:
		Walk(n.Cond, visit)
		walkEach(n.Then, visit)
		walkEach(n.Else, visit)
	case *While:
		Walk(n.Cond, visit)
		walkEach(n.Body, visit)
	case *For:
		Walk(n.Items, visit)
		walkEach(n.Body, visit)
		walkEach(n.Map, visit)
	case *Show:
		Walk(n.Value, visit)
	case *Directive:
		walkOptional(n.Value, visit)
		walkEach(n.Entries, visit)
	case *Entry:
		Walk(n.Value, visit)
	case *Setting:
		walkOptional(n.Python, visit)
		walkEach(n.Items, visit)
	case *Instructions:
		Walk(n.Text, visit)
	case *Profile:
		walkEach(n.Body, visit)
	case *Capability:
		walkEach(n.Body, visit)
	case *Output:
		Walk(n.Type, visit)
	case *Task:
		Walk(n.Text, visit)
	case *Await:
		walkEach(n.Process, visit)
	case *TaskGroup:
		walkEach(n.Arms, visit)
	case *Send:
		Walk(n.Text, visit)
	case *Optimize:
		walkEach(n.Body, visit)
	case *Test:
		walkEach(n.Cases, visit)
	case *Case:
		Walk(n.Code, visit)
	case *Eval:
		walkEach(n.Parts, visit)
	case *EvalPart:
		Walk(n.Value, visit)
	case *Text:
		walkEach(n.Segments, visit)
	case *Insert:
		Walk(n.Operand, visit)
	case *Reference:
		Walk(n.Operand, visit)
	case *Target:
		Walk(n.Type, visit)
	case *Call:
		Walk(&n.Func, visit)
		walkEach(n.Args, visit)
	case *Named:
		walkEach(n.Args, visit)
	case *Union:
		walkEach(n.Members, visit)
	case *Python:
		Walk(n.Simple, visit)
	case *Attribute:
		Walk(n.Of, visit)
	case *Index:
		Walk(n.Of, visit)
		Walk(n.Key, visit)
	case *List:
		walkEach(n.Items, visit)
	case *Dict:
		for i, key := range n.Keys {
			Walk(key, visit)
			Walk(n.Values[i], visit)
		}
	}
}

func walkEach[N Node](nodes []N, visit func(Node) bool) {
	for _, n := range nodes {
		Walk(n, visit)
	}
}

func walkOptional[N interface {
	Node
	comparable
}](n N, visit func(Node) bool) {
	var absent N
	if n != absent {
		Walk(n, visit)
	}
}
