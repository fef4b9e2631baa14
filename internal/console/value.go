package console

import (
	"errors"
	"fmt"
	"html/template"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	// maxShownBytes bounds a value on a page.
	maxShownBytes = 1 << 20
	// maxShownDepth is how far a value is indented. What lies deeper is shown as JSON, so that it
	// cannot be pushed off the side of a phone.
	maxShownDepth = 6
)

// A node is a JSON value that keeps its order, and its numbers as they were written.
type node struct {
	// Key is the node's name in its object, or its index in its array.
	Key  string
	JSON string
	// Text is the content of a string.
	Text     string
	Children []*node

	kind  jsontext.Kind
	depth int
}

func parse(text string) (*node, error) {
	decoder := jsontext.NewDecoder(strings.NewReader(text))
	n, err := readNode(decoder, text)
	if err != nil {
		return nil, err
	}
	if _, err := decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("something follows the value")
	}
	return n, nil
}

func readNode(decoder *jsontext.Decoder, text string) (*node, error) {
	start, depth := decoder.InputOffset(), decoder.StackDepth()
	token, err := decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	n := &node{kind: token.Kind(), depth: depth}
	switch n.kind {
	case '"':
		n.Text = token.String()
	case '{', '[':
		for next := decoder.PeekKind(); next != '}' && next != ']'; next = decoder.PeekKind() {
			key := strconv.Itoa(len(n.Children))
			if n.kind == '{' {
				if token, err = decoder.ReadToken(); err != nil {
					return nil, err
				}
				key = token.String()
			}
			child, err := readNode(decoder, text)
			if err != nil {
				return nil, err
			}
			child.Key = key
			n.Children = append(n.Children, child)
		}
		if _, err := decoder.ReadToken(); err != nil {
			return nil, err
		}
	}
	n.JSON = strings.TrimLeft(text[start:decoder.InputOffset()], ",: \t\r\n")
	return n, nil
}

// valueOf returns what to show of a JSON text, or nil if it is too large. One that has no single
// meaning, as with half a surrogate pair, is shown as it stands.
func valueOf(text string) *node {
	if len(text) > maxShownBytes {
		return nil
	}
	if n, err := parse(text); err == nil {
		return n
	}
	return &node{JSON: text}
}

// member returns nil if n is nil, or has no such member.
func (n *node) member(key string) *node {
	for _, child := range n.children() {
		if child.Key == key {
			return child
		}
	}
	return nil
}

func (n *node) children() []*node {
	if n == nil {
		return nil
	}
	return n.Children
}

// members indexes the children, for when each of many is looked up.
func (n *node) members() map[string]*node {
	index := map[string]*node{}
	for _, child := range n.children() {
		index[child.Key] = child
	}
	return index
}

func (n *node) is(kind jsontext.Kind) bool { return n != nil && n.kind == kind }

// text returns the content of a string, and nothing for any other value.
func (n *node) text() string {
	if n == nil {
		return ""
	}
	return n.Text
}

// size counts the values in n.
func (n *node) size() int {
	total := 1
	for _, child := range n.Children {
		total += child.size()
	}
	return total
}

// Shape says how a page lays n out: as an object, an array, a string or a literal.
func (n *node) Shape() string {
	switch {
	case n.kind == '"':
		return "string"
	case len(n.Children) == 0 || n.depth >= maxShownDepth:
		return "literal"
	case n.kind == '[':
		return "array"
	default:
		return "object"
	}
}

// Lines returns a string's lines, so that a page can mark where each ends.
func (n *node) Lines() []string { return strings.Split(n.Text, "\n") }

var plainKey = regexp.MustCompile(`^[\w-]+$`)

// Name returns the key, in quotes unless it is a plain word.
func (n *node) Name() template.HTML {
	if plainKey.MatchString(n.Key) {
		return visible(n.Key, false)
	}
	return "<q>" + visible(n.Key, false) + "</q>"
}

// A change is a place where two values differ. Before is nil if it is new, and After if it is gone.
type change struct {
	Path          string
	Before, After *node
}

// changes lists how after differs from before, at the innermost places that line up.
func changes(path string, before, after *node) (found []change) {
	switch {
	case before.is('{') && after.is('{'):
		was, is := before.members(), after.members()
		for _, member := range before.Children {
			found = append(found, changes(memberPath(path, member.Key), member, is[member.Key])...)
		}
		for _, member := range after.Children {
			if was[member.Key] == nil {
				found = append(found, change{Path: memberPath(path, member.Key), After: member})
			}
		}
	case before.is('[') && after.is('[') && len(before.Children) == len(after.Children):
		for i, item := range before.Children {
			found = append(found, changes(fmt.Sprintf("%s[%d]", path, i), item, after.Children[i])...)
		}
	case before.is('"') && after.is('"') && before.Text == after.Text:
	case after == nil || before.JSON != after.JSON:
		found = append(found, change{path, before, after})
	}
	return found
}

func memberPath(path, key string) string {
	if !plainKey.MatchString(key) {
		return fmt.Sprintf("%s[%+q]", path, key)
	}
	return strings.TrimPrefix(path+"."+key, ".")
}
