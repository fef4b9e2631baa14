package client

import (
	"bytes"
	"encoding"
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/invopop/jsonschema"
)

// schemaOf returns the JSON Schema of what encoding/json makes of t.
func schemaOf(t reflect.Type) (schema string, err error) {
	defer func() {
		// This is how the library refuses a type that has no JSON form, such as a channel.
		if r := recover(); r != nil {
			err = fmt.Errorf("%v has no JSON Schema: %v", t, r)
		}
	}()
	reflector := jsonschema.Reflector{
		Anonymous:                 true,
		AllowAdditionalProperties: true,
		Mapper:                    marshalerSchema,
		AdditionalFields:          nullablePointers,
		Namer:                     uniqueNames(),
	}
	root := reflector.ReflectFromType(t)

	// A named type comes as a reference to its definition. Providers want the definition at the
	// top, and it is needed below only if the type is recursive.
	if name, ok := strings.CutPrefix(root.Ref, "#/$defs/"); ok {
		definitions := root.Definitions
		all, err := json.Marshal(definitions)
		if err != nil {
			return "", err
		}
		recursive := bytes.Contains(all, []byte(strconv.Quote(root.Ref)))
		*root = *definitions[name]
		root.Definitions = definitions
		if !recursive {
			delete(definitions, name)
		}
	}
	root.Version = ""
	text, err := json.Marshal(root)
	return string(text), err
}

// marshalerSchema describes the types whose JSON does not follow from their structure.
func marshalerSchema(t reflect.Type) *jsonschema.Schema {
	_, describesItself := t.MethodByName("JSONSchema")
	switch {
	case messageOf(t) != nil:
		panic("a protobuf message must be a whole type, and not a part of one") // Its rules would be lost.
	case describesItself || t == reflect.TypeFor[time.Time]():
		return nil
	case t == reflect.TypeFor[big.Int]():
		return &jsonschema.Schema{Type: "integer"}
	case t == reflect.TypeFor[json.Number]():
		return &jsonschema.Schema{Type: "number"}
	case reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return &jsonschema.Schema{Type: "string"}
	default:
		return nil
	}
}

// nullablePointers returns the pointer fields of a struct, tagged as nullable. Each replaces the
// field of its name, in place.
func nullablePointers(t reflect.Type) []reflect.StructField {
	var fields []reflect.StructField
	for field := range t.Fields() {
		tag := field.Tag.Get("jsonschema")
		if field.Type.Kind() == reflect.Pointer && !field.Anonymous && tag != "-" {
			field.Tag = reflect.StructTag("jsonschema:"+strconv.Quote("nullable,"+tag)+" ") + field.Tag
			fields = append(fields, field)
		}
	}
	return fields
}

// uniqueNames returns a function that names types, telling apart namesakes from different packages.
func uniqueNames() func(reflect.Type) string {
	names := map[reflect.Type]string{}
	uses := map[string]int{}
	return func(t reflect.Type) string {
		if _, ok := names[t]; !ok && t.Name() != "" {
			name := typeName(t)
			if uses[name]++; uses[name] > 1 {
				name += "_" + strconv.Itoa(uses[name])
			}
			names[t] = name
		}
		return names[t]
	}
}

var packagesAndBrackets = regexp.MustCompile(`[^\[\],]*\.|·\d+|\W`)

// typeName returns the name of t as an identifier: Page[shop.Order] is PageOrder.
func typeName(t reflect.Type) string { return packagesAndBrackets.ReplaceAllString(t.Name(), "") }
