package client

import (
	"encoding/json"
	"image"
	"math/big"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"
)

type (
	tagged struct {
		Zone  string   `json:"zone" jsonschema:"enum=north,enum=south" jsonschema_description:"Where, roughly."`
		Count int64    `json:"count" jsonschema:"minimum=1,maximum=9007199254740993"`
		Notes []string `json:"notes,omitempty" jsonschema:"maxItems=3"`
		Limit *int     `json:"limit" jsonschema:"minimum=0"`
		Skip  *int     `json:"-"`
	}
	tree struct {
		Children []tree `json:"children"`
	}
	Point       struct{ Near image.Point }
	page[T any] struct{ Items []T }
	marshalers  struct {
		When    time.Time
		Address netip.Addr
		Huge    big.Int
		Exact   json.Number
	}
)

func TestSchemaOf(t *testing.T) {
	const treeSchema = `"properties":{"children":{"items":{"$ref":"#/$defs/tree"},"type":"array"}},"type":"object","required":["children"]`
	for typ, want := range map[reflect.Type]string{
		reflect.TypeFor[tagged](): `{"properties":{` +
			`"zone":{"type":"string","enum":["north","south"],"description":"Where, roughly."},` +
			`"count":{"type":"integer","maximum":9007199254740993,"minimum":1},` +
			`"notes":{"items":{"type":"string"},"type":"array","maxItems":3},` +
			`"limit":{"oneOf":[{"type":"integer","minimum":0},{"type":"null"}]}` +
			`},"type":"object","required":["zone","count","limit"]}`,
		reflect.TypeFor[*tree]():    `{"$defs":{"tree":{` + treeSchema + `}},` + treeSchema + `}`,
		reflect.TypeFor[struct{}](): `{"properties":{},"type":"object"}`,
		reflect.TypeFor[Point](): `{"$defs":{"Point_2":{"properties":{"X":{"type":"integer"},"Y":{"type":"integer"}},"type":"object","required":["X","Y"]}},` +
			`"properties":{"Near":{"$ref":"#/$defs/Point_2"}},"type":"object","required":["Near"]}`,
		reflect.TypeFor[marshalers](): `{"properties":{"When":{"type":"string","format":"date-time"},"Address":{"type":"string"},` +
			`"Huge":{"type":"integer"},"Exact":{"type":"number"}},"type":"object","required":["When","Address","Huge","Exact"]}`,
	} {
		if got, err := schemaOf(typ); got != want || err != nil {
			t.Errorf("schemaOf(%v) = %v\n got %s\nwant %s", typ, err, got, want)
		}
	}
}

func TestTypeWithoutJSON(t *testing.T) {
	_, err := define(&Program{Types: []*Type{TypeOf[struct{ C chan int }]()}})
	if err == nil || !strings.Contains(err.Error(), "chan int") {
		t.Errorf("got %v, want an error about the channel", err)
	}
}

func TestGenericTypeName(t *testing.T) {
	if got := TypeOf[page[netip.Addr]]().Name; got != "pageAddr" {
		t.Errorf("got %q, want pageAddr", got)
	}
}
