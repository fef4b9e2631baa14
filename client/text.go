package client

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// encode is json.Marshal, except that a nil slice or map is empty, as its type says, and not null.
func encode(v any) (string, error) {
	text, err := jsonv2.Marshal(v, jsonv1.DefaultOptionsV1(),
		jsonv2.FormatNilSliceAsNull(false), jsonv2.FormatNilMapAsNull(false), jsontext.EscapeForHTML(false))
	if err != nil {
		return "", err
	}
	return sendable(string(text))
}

// decode is json.Unmarshal, except that a number in an interface is a json.Number, and so not rounded.
func decode(text []byte, v any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(v)
}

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
