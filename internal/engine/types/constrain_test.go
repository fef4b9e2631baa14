package types_test

import (
	"strings"
	"testing"

	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/types"
)

func TestConstraints(t *testing.T) {
	for _, test := range []struct {
		t          *types.Type
		c          string
		pass, fail string // JSON values, with spaces between
	}{
		{types.Int, `{"ge":1.0,"lt":9007199254740993}`, `1 9007199254740992 "2"`, `0 9007199254740993`},
		{types.Float, `{"le":1}`, `1 "-inf"`, `1.01 "nan"`},
		{types.Float, `{"multiple_of":0.1}`, `0.3 0`, `0.35 "inf" "nan"`},
		{types.Float, `{"allow_inf_nan":false}`, `1`, `"inf" "nan" 1e999`},
		{types.Decimal, `{"allow_inf_nan":true,"ge":0}`, `"inf"`, `"nan" "-inf"`},
		{types.Decimal, `{"multiple_of":"0.3"}`, `0 0.90 3e99999`, `1 0.03 1e99999 3e-99999`},
		{types.Decimal, `{"max_digits":5,"decimal_places":2}`, `999.50 999.500 "0001" 0`, `1000 0.001 1e3`},
		{types.Date, `{"gt":"2031-03-04"}`, `"2031-03-05"`, `"2031-03-04"`},
		{types.DateTime, `{"le":"2031-03-04T12:00:00Z"}`, `"2031-03-04T15:00+03:00" "2031-03-04T12:00"`, `"2031-03-04T12:00-00:01"`},
		{types.Duration, `{"le":60}`, `"PT1M"`, `60.000001`},
		{types.Str, `{"min_length":2,"max_length":2}`, `"😀😀"`, `"😀" "abc"`},
		{types.Bytes, `{"max_length":1}`, `"a"`, `"é"`},
		{types.NewSet(types.Int), `{"min_length":2,"max_length":2}`, `[1,1,2]`, `[1,1]`},
		{types.Str, `{"pattern":"b$"}`, `"ab"`, `"ab\n"`},
		{types.Str, `{"pattern":"^\\w\\d\\s[^\\W\\d]\\\\d$"}`, `"é٣\u2003ß\\d"`, `"é٣\u20033\\d" "é٣\u2003ß1"`},
		{types.Email, `{"pattern":"@example\\.com$"}`, `"a@example.com"`, `"a@example.org"`},
		{types.NewUnion(types.Int, types.None), `{"ge":1,"strict":true}`, `1 null`, `0 "1"`},
		{types.NewUnion(types.Int, types.Float), `{"ge":1}`, `1 1.5`, `0 0.5`},
		{narrow(types.Int, `{"ge":5,"le":6}`), `{"ge":1,"le":null}`, `1 6`, `0 7`},
		{narrow(types.Str, `{"pattern":"a"}`), `{"max_length":1}`, `"a"`, `"b" "aa"`},
	} {
		typ := narrow(test.t, test.c)
		for want, values := range map[bool]string{true: test.pass, false: test.fail} {
			for data := range strings.SplitSeq(values, " ") {
				if got := decoded(t, data, typ, types.Lax); agrees(got, "!") == want {
					t.Errorf("%s as %s with %s: got %s", data, test.t, test.c, got)
				}
			}
		}
	}
}

func TestMisfitsAreRefused(t *testing.T) {
	for _, test := range []struct {
		t       *types.Type
		c, want string
	}{
		{types.Str, `{"ge":1}`, "ge does not fit the type str"},
		{types.Bool, `{"lt":1}`, "lt does not fit"},
		{types.Date, `{"multiple_of":1}`, "multiple_of does not fit"},
		{types.Int, `{"min_length":1}`, "min_length does not fit"},
		{types.Bytes, `{"pattern":"a"}`, "pattern does not fit"},
		{types.Int, `{"allow_inf_nan":true}`, "allow_inf_nan does not fit"},
		{types.Float, `{"max_digits":1}`, "max_digits does not fit"},
		{types.Float, `{"decimal_places":1}`, "decimal_places does not fit"},
		{types.NewUnion(types.Int, types.Float), `{"strict":true}`, "strict does not fit the union"},
		{types.NewUnion(types.Int, types.Str), `{"ge":1}`, "ge does not fit the type str"},
		{types.Int, `{"ge":0.5}`, "ge must be an integer, not 0.5"},
		{types.Int, `{"ge":true}`, "ge must be an integer, not true"},
		{types.Float, `{"ge":"1"}`, "ge must be a number"},
		{types.Float, `{"ge":1e999}`, "ge must be a number"},
		{types.Decimal, `{"ge":"NaN"}`, "ge must be a decimal number"},
		{types.Date, `{"ge":0}`, "ge must be a date"},
		{types.Decimal, `{"multiple_of":"0.0"}`, "greater than 0"},
		{types.Int, `{"multiple_of":-2}`, "greater than 0"},
		{types.Str, `{"max_length":-1}`, "cannot be negative"},
		{narrow(types.Decimal, `{"max_digits":1}`), `{"allow_inf_nan":true}`, "together with max_digits"},
		{types.Str, `{"pattern":"^(?=a)"}`, "lookaround"},
		{types.Str, `{"pattern":"(a)\\1"}`, "backreferences"},
		{types.Str, `{"pattern":"a)(b"}`, "unexpected )"},
		{types.Str, `{"pattern":"` + strings.Repeat("a", 5000) + `"}`, "longer than 4096 bytes"},
	} {
		_, err := types.Constrain(test.t, constraints(test.c))
		wantFault(t, err, fault.Program, test.want)
	}
}
