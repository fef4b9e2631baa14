package client

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"google.golang.org/protobuf/encoding/protojson"
)

// asJSON is encoding/json, except that a nil slice or map is empty, as its type says; a number in
// an interface is a json.Number, and so not rounded; and a protobuf message has its own JSON form.
var asJSON = jsonv2.JoinOptions(
	jsonv1.DefaultOptionsV1(),
	jsonv2.FormatNilSliceAsNull(false), jsonv2.FormatNilMapAsNull(false), jsontext.EscapeForHTML(false),
	jsonv2.WithMarshalers(jsonv2.JoinMarshalers(
		jsonv2.MarshalFunc(func(n json.Number) ([]byte, error) { return json.Marshal(n) }),
		jsonv2.MarshalFunc(protojson.MarshalOptions{UseProtoNames: true}.Marshal),
	)),
	jsonv2.WithUnmarshalers(jsonv2.JoinUnmarshalers(
		jsonv2.UnmarshalFunc(func(text []byte, n *json.Number) error { return json.Unmarshal(text, n) }),
		jsonv2.UnmarshalFunc(protojson.Unmarshal),
		jsonv2.UnmarshalFromFunc(keepNumber),
	)),
)

func keepNumber(decoder *jsontext.Decoder, v *any) error {
	if decoder.PeekKind() != '0' {
		return errors.ErrUnsupported
	}
	number, err := decoder.ReadValue()
	*v = json.Number(number)
	return err
}

func encode(v any) (string, error) {
	text, err := jsonv2.Marshal(v, asJSON)
	if err != nil {
		return "", err
	}
	return sendable(string(text))
}

func decode(text []byte, v any) error { return jsonv2.Unmarshal(text, v, asJSON) }

// sendable keeps from the stream what would break it: too much text, or bytes that are not UTF-8.
func sendable(text string) (string, error) {
	const envelope = 1 << 10
	if text = strings.ToValidUTF8(text, "\uFFFD"); len(text) > maxMessageBytes-envelope {
		return "", fmt.Errorf("%d bytes do not fit in a message of %d MiB", len(text), maxMessageBytes>>20)
	}
	return text, nil
}

// prose makes a reason or an error's message fit any field that takes one.
func prose(text string) string {
	const maxBytes = 16 << 10
	return strings.ToValidUTF8(text[:min(len(text), maxBytes)], "\uFFFD")
}
